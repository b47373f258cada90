/*
 * An envelope is read once, from the left, and each part must be exactly where a logger puts it.
 * Nothing is searched for, so text that an attacker wrote further on cannot become a part.
 */
#include "text/envelope.h"

#include "text/inner_stamp.h"
#include "text/stamp_syntax.h"

#define REPEAT_MAX 65535
/* rsyslog cuts what it repeats here, which could leave an attacker's text as the message's end. */
#define REPEAT_CUT_BYTES 800

enum {
    HOST_BYTE = 1,
    TAG_BYTE = 2,
    NAME_BYTE = HOST_BYTE | TAG_BYTE
};

static const uint8_t byte_kinds[256] = {
    ['0' ... '9'] = NAME_BYTE, ['A' ... 'Z'] = NAME_BYTE, ['a' ... 'z'] = NAME_BYTE,
    ['.'] = NAME_BYTE,         ['-'] = NAME_BYTE,         ['_'] = NAME_BYTE,
    ['('] = NAME_BYTE,         [')'] = NAME_BYTE,         ['/'] = NAME_BYTE,
    ['@'] = NAME_BYTE,         ['+'] = TAG_BYTE,          [':'] = HOST_BYTE,
};

IPS_INLINE struct ips_span take_run(struct ips_cursor *cursor, int kind)
{
    const char *start = cursor->at;

    while (cursor->at < cursor->end && byte_kinds[(unsigned char)*cursor->at] & kind)
        cursor->at++;
    return ips_span_between(start, cursor->at);
}

/* The words that open untagged messages, and end BusyBox's `auth.info`. */
static bool is_level(struct ips_span word)
{
    static const char levels[][8] = {
        "alert", "crit",  "debug", "debug1", "debug2", "debug3", "emerg",   "err",
        "error", "fatal", "info",  "notice", "panic",  "warn",   "warning",
    };
    char lower[8] = {0};

    if (word.length >= sizeof lower)
        return false;
    for (size_t i = 0; i < word.length; i++)
        lower[i] = word.start[i] | 0x20;
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++)
        if (memcmp(lower, levels[i], sizeof lower) == 0)
            return true;
    return false;
}

/* <38> */
IPS_INLINE bool take_priority(struct ips_cursor *cursor)
{
    struct ips_cursor rest = *cursor;

    if (!ips_cursor_take(&rest, "<"))
        return false;
    size_t digits = ips_cursor_take_digits(&rest);
    if (digits < 1 || digits > 3 || !ips_cursor_take(&rest, ">"))
        return false;
    *cursor = rest;
    return true;
}

/* `sshd[7714]: `, or `dovecot: ` where a word and a colon can be nothing but a tag. */
IPS_INLINE bool take_tag(struct ips_cursor *cursor, bool needs_pid, struct ips_envelope *envelope)
{
    struct ips_cursor rest = *cursor;
    struct ips_span program = take_run(&rest, TAG_BYTE), pid = {rest.at, 0};

    if (program.length == 0)
        return false;
    if (ips_cursor_take(&rest, "[")) {
        pid.start = rest.at;
        pid.length = ips_cursor_take_digits(&rest);
        if (pid.length == 0 || !ips_cursor_take(&rest, "]:"))
            return false;
        ips_cursor_take(&rest, " ");
    } else if (needs_pid || !ips_cursor_take(&rest, ":") ||
               !(ips_cursor_take(&rest, " ") || rest.at == rest.end) || is_level(program)) {
        return false;
    }
    envelope->program = program;
    envelope->pid = pid;
    *cursor = rest;
    return true;
}

/* BusyBox's `auth.info ` */
static bool take_facility(struct ips_cursor *cursor)
{
    struct ips_span word = take_run(cursor, TAG_BYTE);
    const char *dot = memchr(word.start, '.', word.length);

    return dot && is_level(ips_span_between(dot + 1, cursor->at)) && ips_cursor_take(cursor, " ");
}

IPS_INLINE bool take_host_and_tag(struct ips_cursor *cursor, bool needs_pid,
                                  struct ips_envelope *envelope)
{
    struct ips_cursor rest = *cursor;
    struct ips_span host = take_run(&rest, HOST_BYTE);

    /* `warning:` is no host, but an IPv6 address may end in two colons. */
    if (host.length == 0 || (rest.at[-1] == ':' && (host.length < 2 || rest.at[-2] != ':')) ||
        !ips_cursor_take(&rest, " "))
        return false;
    if (!take_tag(&rest, needs_pid, envelope)) {
        struct ips_cursor busybox = rest;

        if (!take_facility(&busybox) || !take_tag(&busybox, needs_pid, envelope))
            return false;
        rest = busybox;
    }
    *cursor = rest;
    return true;
}

/* A stamp that opens a line, perhaps in brackets, and the space after it. */
IPS_INLINE bool take_stamp(struct ips_cursor *cursor, struct ips_span *stamp)
{
    struct ips_cursor rest = *cursor;
    struct ips_stamp_fields ignored;
    bool is_bracketed = ips_cursor_take(&rest, "[");
    const char *start = rest.at;

    if (!ips_stamp_take(&rest, &ignored))
        return false;
    const char *end = rest.at;
    if (is_bracketed) {
        if (!ips_cursor_take(&rest, "]"))
            return false;
        ips_cursor_take(&rest, " ");
    } else if (!ips_cursor_take(&rest, " ") && !ips_cursor_take(&rest, ": ") &&
               !ips_cursor_take(&rest, "\t") && rest.at != rest.end) {
        return false;
    }
    *stamp = ips_span_between(start, end);
    *cursor = rest;
    return true;
}

/* Syslog daemons write the classic stamp or RFC 3339's; services' own logs mostly have others. */
IPS_INLINE bool is_syslog_stamp(struct ips_span stamp)
{
    return stamp.start[10] == 'T' || (stamp.start[3] == ' ' && stamp.start[7] != ' ');
}

/* One field of an RFC 5424 header, where `-` stands for none. */
static bool take_field(struct ips_cursor *cursor, struct ips_span *field)
{
    const char *space = memchr(cursor->at, ' ', ips_cursor_left(cursor));

    if (!space || space == cursor->at)
        return false;
    *field = ips_span_between(cursor->at, space);
    if (ips_span_is(*field, "-"))
        field->length = 0;
    cursor->at = space + 1;
    return true;
}

/* [origin ip="192.0.2.1"][meta note="a \" or a ] in a value"] */
static bool take_structured_data(struct ips_cursor *cursor)
{
    if (ips_cursor_peek(cursor, 0) != '[')
        return ips_cursor_take(cursor, "-");
    for (bool is_quoted = false; cursor->at < cursor->end;) {
        char byte = *cursor->at++;

        if (byte == '\\' && is_quoted && cursor->at < cursor->end)
            cursor->at++;
        else if (byte == '"')
            is_quoted = !is_quoted;
        else if (byte == ']' && !is_quoted && ips_cursor_peek(cursor, 0) != '[')
            return true;
    }
    return false;
}

/* Returns where the message starts, or NULL. */
static const char *parse_rfc5424(struct ips_cursor rest, struct ips_envelope *envelope)
{
    struct ips_span stamp, host, program, pid, message_id;

    if (!take_field(&rest, &stamp) || (stamp.length && !ips_is_digit(*stamp.start)) ||
        !take_field(&rest, &host) || !take_field(&rest, &program) || !take_field(&rest, &pid) ||
        !take_field(&rest, &message_id) || !take_structured_data(&rest) ||
        !(ips_cursor_take(&rest, " ") || rest.at == rest.end))
        return NULL;
    ips_cursor_take(&rest, IPS_BOM);
    ips_cursor_take(&rest, " "); /* rsyslog passes on the space that followed a classic tag */
    envelope->stamp = stamp;
    envelope->program = program;
    envelope->pid = pid;
    return rest.at;
}

/* message repeated 5 times: [ Failed password ...] */
IPS_INLINE void take_repetition(struct ips_cursor *cursor, struct ips_envelope *envelope)
{
    struct ips_cursor rest = *cursor;
    uint32_t count = 0;

    if (!ips_cursor_take(&rest, "message repeated "))
        return;
    for (; ips_is_digit(ips_cursor_peek(&rest, 0)); rest.at++) {
        count = count * 10 + *rest.at - '0';
        count = count < REPEAT_MAX ? count : REPEAT_MAX;
    }
    if (count == 0 || !ips_cursor_take(&rest, " times: ["))
        return;
    while (rest.end[-1] == ' ') /* the opening bracket stops this */
        rest.end--;
    if (*--rest.end != ']' || ips_cursor_left(&rest) == REPEAT_CUT_BYTES)
        return;
    ips_cursor_take(&rest, " ");
    envelope->count = count;
    *cursor = rest;
}

/* Returns whether syslog carried the line. */
IPS_INLINE bool take_header(struct ips_cursor *cursor, struct ips_envelope *envelope)
{
    bool has_priority = take_priority(cursor);

    if (has_priority && ips_cursor_peek(cursor, 0) == '1' && ips_cursor_peek(cursor, 1) == ' ') {
        const char *message =
            parse_rfc5424((struct ips_cursor){cursor->at + 2, cursor->end}, envelope);

        if (message) {
            cursor->at = message;
            return true;
        }
    }
    bool has_stamp = take_stamp(cursor, &envelope->stamp);
    if (has_stamp && take_host_and_tag(cursor, !is_syslog_stamp(envelope->stamp), envelope))
        return true;
    if ((has_priority || has_stamp) && take_tag(cursor, !has_priority, envelope))
        return true;
    return has_priority && !has_stamp && take_host_and_tag(cursor, true, envelope);
}

/* A service that stamps its own lines goes on doing so through syslog. The outer stamp holds. */
static __attribute__((noinline)) const char *after_second_stamp(struct ips_cursor message,
                                                                struct ips_span *stamp)
{
    struct ips_span second;

    if (take_stamp(&message, &second) && stamp->length == 0)
        *stamp = second;
    return message.at;
}

/* The same stretch of a copy. */
IPS_INLINE struct ips_span moved(struct ips_span span, const char *from, const char *to)
{
    return (struct ips_span){to + (span.start - from), span.length};
}

IPS_INLINE void move_parts(const struct ips_envelope *parts, const char *from, const char *to,
                           struct ips_envelope *envelope)
{
    envelope->program = moved(parts->program, from, to);
    envelope->pid = moved(parts->pid, from, to);
    envelope->stamp = moved(parts->stamp, from, to);
}

/* Only a classic header that ends in `]: ` is read with no look at what follows it. */
static __attribute__((noinline)) bool take_new_header(struct ips_cursor *cursor,
                                                      struct ips_envelope_memo *memo,
                                                      struct ips_envelope *envelope)
{
    struct ips_cursor rest = *cursor, version = *cursor;
    const char *start = rest.at;

    envelope->program = envelope->pid = envelope->stamp = (struct ips_span){start, 0};
    bool has_header = take_header(&rest, envelope);
    size_t length = rest.at - start;

    cursor->at = rest.at;
    if (memo && length <= sizeof memo->header && envelope->pid.length &&
        rest.at == envelope->pid.start + envelope->pid.length + strlen("]: ") &&
        !(take_priority(&version) && ips_cursor_take(&version, "1 "))) {
        memo->length = length;
        memcpy(memo->header, start, length);
        move_parts(envelope, start, memo->header, &memo->parts);
    }
    return has_header;
}

IPS_INLINE bool take_known_header(struct ips_cursor *cursor, const struct ips_envelope_memo *memo,
                                  struct ips_envelope *envelope)
{
    if (!memo || !memo->length || ips_cursor_left(cursor) < memo->length ||
        memcmp(cursor->at, memo->header, memo->length) != 0)
        return false;
    move_parts(&memo->parts, memo->header, cursor->at, envelope);
    cursor->at += memo->length;
    return true;
}

void ips_envelope_take_off(const char *line, size_t length, struct ips_envelope_memo *memo,
                           struct ips_envelope *envelope)
{
    struct ips_cursor cursor = ips_cursor_over_line((struct ips_span){line, length});

    envelope->count = 1;
    if (take_known_header(&cursor, memo, envelope) || take_new_header(&cursor, memo, envelope)) {
        take_repetition(&cursor, envelope);
        char first = ips_cursor_peek(&cursor, 0);
        if (ips_is_digit(first) || first == '[' || ips_cursor_peek(&cursor, 3) == ' ')
            cursor.at = after_second_stamp(cursor, &envelope->stamp);
    } else if (envelope->stamp.length && envelope->stamp.start[10] == 'T') {
        cursor.at = after_second_stamp(cursor, &envelope->stamp); /* `docker logs -t` */
    }
    envelope->message = ips_span_between(cursor.at, cursor.end);
}

struct ips_span ips_envelope_stamp(const struct ips_envelope *envelope)
{
    return envelope->stamp.length ? envelope->stamp : ips_inner_stamp_find(envelope->message);
}

void ips_envelope_parse(const char *line, size_t length, struct ips_envelope *envelope)
{
    ips_envelope_take_off(line, length, NULL, envelope);
    envelope->stamp = ips_envelope_stamp(envelope);
}
