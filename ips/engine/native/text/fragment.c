#include "text/fragment.h"

#include "text/json.h"
#include "text/stamp_syntax.h"

static bool take_stream(struct ips_cursor *cursor, struct ips_fragment *fragment)
{
    fragment->stream = ips_cursor_take(cursor, "stderr");
    return fragment->stream || ips_cursor_take(cursor, "stdout");
}

/* An odd run of backslashes before the n: `\\n` is a backslash and a letter. */
static bool ends_in_newline(struct ips_span escaped)
{
    size_t backslashes = 0;

    if (escaped.length == 0 || escaped.start[escaped.length - 1] != 'n')
        return false;
    while (backslashes + 2 <= escaped.length &&
           escaped.start[escaped.length - 2 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2 == 1;
}

/* {"log":"text\n","stream":"stderr","time":"2026-12-14T06:01:12.730114562Z"} */
static bool parse_docker(struct ips_cursor object, struct ips_fragment *fragment)
{
    struct ips_json_member member;
    bool has_stream = false;

    if (!ips_json_open(&object) || !ips_json_next(&object, &member) || !member.is_string)
        return false;
    fragment->text = member.value;
    fragment->stamp = (struct ips_span){member.value.start, 0};
    fragment->is_escaped = true;
    fragment->is_last = ends_in_newline(member.value);
    while (ips_json_next(&object, &member)) {
        struct ips_cursor value = ips_cursor_over(member.value);

        if (ips_span_is(member.key, "stream"))
            has_stream = take_stream(&value, fragment);
        else if (ips_span_is(member.key, "time"))
            fragment->stamp = member.value;
    }
    return has_stream;
}

/* 2026-12-14T06:01:12.730114562Z stderr F text */
static bool parse_cri(struct ips_cursor cursor, struct ips_fragment *fragment)
{
    const char *start = cursor.at;
    struct ips_stamp_fields ignored;

    if (!ips_stamp_take_iso(&cursor, &ignored))
        return false;
    fragment->stamp = ips_span_between(start, cursor.at);
    if (!ips_cursor_take(&cursor, " ") || !take_stream(&cursor, fragment))
        return false;
    fragment->is_last = ips_cursor_take(&cursor, " F");
    if (!(fragment->is_last || ips_cursor_take(&cursor, " P")) ||
        !(ips_cursor_take(&cursor, " ") || cursor.at == cursor.end))
        return false;
    fragment->text = ips_span_between(cursor.at, cursor.end);
    fragment->is_escaped = false;
    return true;
}

bool ips_fragment_parse(struct ips_span line, struct ips_fragment *fragment)
{
    struct ips_cursor cursor = ips_cursor_over_line(line), docker = cursor;

    if (ips_cursor_take(&docker, IPS_DOCKER_LINE_START))
        return parse_docker(cursor, fragment);
    return parse_cri(cursor, fragment);
}

bool ips_fragment_may_be(struct ips_span line)
{
    struct ips_cursor cursor = ips_cursor_over_line(line);
    struct ips_fragment ignored;

    return ips_cursor_take(&cursor, IPS_DOCKER_LINE_START) ||
           (ips_is_digit(ips_cursor_peek(&cursor, 0)) && parse_cri(cursor, &ignored));
}
