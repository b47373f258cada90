#include "text/inner_stamp.h"

#include "text/json.h"

#define ACCESS_STAMP_BYTES (sizeof "14/Dec/2026:12:10:25 +0000" - 1)

static struct ips_span find_in_json(struct ips_span message)
{
    struct ips_cursor object = ips_cursor_over(message);
    struct ips_json_member member;

    ips_json_open(&object);
    while (ips_json_next(&object, &member))
        if (ips_span_is(member.key, "time") || ips_span_is(member.key, "timestamp") ||
            ips_span_is(member.key, "@timestamp") || ips_span_is(member.key, "ts"))
            return member.value;
    return (struct ips_span){message.start, 0};
}

/* A word that holds a dot or a colon, as an address or a site's name does, and a space. */
static bool take_address(struct ips_cursor *cursor)
{
    bool has_mark = false;

    for (const char *at = cursor->at; at < cursor->end; at++) {
        if (*at == ' ') {
            if (has_mark)
                cursor->at = at + 1;
            return has_mark;
        }
        has_mark |= *at == '.' || *at == ':';
    }
    return false;
}

/*
 * [SITE] ADDRESS - USER [STAMP] "REQUEST". The client chooses the user, and may put a stamp there,
 * but servers escape a quote in it: so the true stamp is the one just before the first `] "`.
 */
static struct ips_span find_in_access_line(struct ips_span message)
{
    struct ips_cursor cursor = ips_cursor_over(message);
    struct ips_span none = {message.start, 0};

    if (!take_address(&cursor) || !(ips_cursor_take(&cursor, "- ") ||
                                    (take_address(&cursor) && ips_cursor_take(&cursor, "- "))))
        return none;
    const char *end = memmem(cursor.at, ips_cursor_left(&cursor), "] \"", 3);
    if (!end || (size_t)(end - cursor.at) <= ACCESS_STAMP_BYTES)
        return none;
    const char *start = end - ACCESS_STAMP_BYTES;
    return start[-1] == '[' ? ips_span_between(start, end) : none;
}

struct ips_span ips_inner_stamp_find(struct ips_span message)
{
    if (message.length > 0 && message.start[0] == '{')
        return find_in_json(message);
    return find_in_access_line(message);
}
