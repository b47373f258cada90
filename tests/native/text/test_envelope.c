#include "check.h"
#include "text/cursor.h"
#include "text/envelope.h"
#include "text/stamp.h"

#define CLASSIC "Dec  3 05:12:47"
#define RFC3339 "2026-12-14T08:02:11.408213+05:30"
#define ACCESS "14/Dec/2026:12:10:25 +0000"

/* A message of NULL stands for the whole line. */
static const struct row {
    const char *line, *stamp, *program, *pid, *message;
    uint32_t repeats;
} rows[] = {
    {CLASSIC " larch sshd[12]: text", CLASSIC, "sshd", "12", "text", 1},
    {"Dec 3 05:12:47 larch dovecot: imap-login: x", "Dec 3 05:12:47", "dovecot", "",
     "imap-login: x", 1},
    {"Dec 13 2026 05:12:47.5 h a[1]:x", "Dec 13 2026 05:12:47.5", "a", "1", "x", 1},
    {CLASSIC " 2001:db8:: postfix/smtps/smtpd[5]: x", CLASSIC, "postfix/smtps/smtpd", "5", "x", 1},
    {CLASSIC " larch sudo:    marit : x", CLASSIC, "sudo", "", "   marit : x", 1},
    {CLASSIC " larch sshd[12]:", CLASSIC, "sshd", "12", "", 1},
    {RFC3339 " rowan.example.org sshd[7]: text", RFC3339, "sshd", "7", "text", 1},
    {"2026-12-14T08:02:11+0530 rowan kernel: x", "2026-12-14T08:02:11+0530", "kernel", "", "x", 1},
    {"2026-12-14 08:02:11 rowan sshd[7]: x", "2026-12-14 08:02:11", "sshd", "7", "x", 1},
    {IPS_BOM CLASSIC " larch sshd[12]: text\r\n", CLASSIC, "sshd", "12", "text", 1},

    /* BusyBox and OpenWrt */
    {CLASSIC " (none) auth.info sshd[3]: text", CLASSIC, "sshd", "3", "text", 1},
    {CLASSIC " box mail.warn dovecot: text", CLASSIC, "dovecot", "", "text", 1},
    {"Thu " CLASSIC " 2026 auth.info sshd[3]: x", "Thu " CLASSIC " 2026", "sshd", "3", "x", 1},

    /* The shim, a syslog socket, the journal */
    {"<38>sshd[9]: error: text", "", "sshd", "9", "error: text", 1},
    {"<38>shopd: text", "", "shopd", "", "text", 1},
    {"<38>larch sshd[9]: text", "", "sshd", "9", "text", 1},
    {"<38>" CLASSIC " sshd[9]: error: text", CLASSIC, "sshd", "9", "error: text", 1},
    {"<22>" CLASSIC " dovecot: imap-login: x", CLASSIC, "dovecot", "", "imap-login: x", 1},
    {"<6>" RFC3339 " larch sshd[9]: a\nb", RFC3339, "sshd", "9", "a\nb", 1},

    /* `docker logs -t` and `kubectl logs --timestamps` */
    {RFC3339 " 2026/12/14 12:00:04 [error] x", RFC3339, "", "", "[error] x", 1},

    /* RFC 5424 */
    {"<38>1 " RFC3339 " rowan sshd 10 - - text", RFC3339, "sshd", "10", "text", 1},
    {"<38>1 " RFC3339 " rowan sshd 10 - -  text", RFC3339, "sshd", "10", "text", 1},
    {"<38>1 - - - - - - " IPS_BOM "text", "", "", "", "text", 1},
    {"<38>1 - h a - id [x k=\"\\\"] \\\\\"][y k=\"]\"] [text]", "", "a", "", "[text]", 1},
    {"<38>1 - h a - - [x]", "", "a", "", "", 1},
    {"<38>1 - h a - - [x k=\"] text", "", "", "", "1 - h a - - [x k=\"] text", 1},

    /* Untagged messages */
    {"error: maximum authentication attempts", "", "", "", NULL, 1},
    {"sshd[12]: text", "", "", "", NULL, 1},
    {"<1234>text", "", "", "", NULL, 1},
    {"<38>error: maximum attempts", "", "", "", "error: maximum attempts", 1},
    {"<20>warning: unknown[203.0.113.5]: x", "", "", "", "warning: unknown[203.0.113.5]: x", 1},
    {CLASSIC " warning: unknown[1]: x", CLASSIC, "", "", "warning: unknown[1]: x", 1},
    {CLASSIC " Login error: x", CLASSIC, "", "", "Login error: x", 1},
    {"2026-12-14 08:02:11,120 login failed: x", "2026-12-14 08:02:11,120", "", "",
     "login failed: x", 1},
    {"Invalid user " CLASSIC " h cron[1]: x", "", "", "", NULL, 1},
    {"Invalid user [" ACCESS "] \"x", "", "", "", NULL, 1},
    {"", "", "", "", NULL, 1},

    /* rsyslog's summaries */
    {CLASSIC " h a[1]: message repeated 5 times: [ text]", CLASSIC, "a", "1", "text", 5},
    {CLASSIC " h a: message repeated 99999999999 times: [x]", CLASSIC, "a", "", "x", 65535},
    {CLASSIC " h a: message repeated 2 times: [ message repeated 9 times: [ x]]", CLASSIC, "a", "",
     "message repeated 9 times: [ x]", 2},
    {CLASSIC " h a: message repeated 0 times: [ x]", CLASSIC, "a", "",
     "message repeated 0 times: [ x]", 1},
    {CLASSIC " h a: message repeated 2 times: [ x] y", CLASSIC, "a", "",
     "message repeated 2 times: [ x] y", 1},
    {"<38>a[1]: message repeated 3 times: [ x]  ", "", "a", "1", "x", 3},
    {"message repeated 5 times: [ text]", "", "", "", NULL, 1},

    /* Services' own logs */
    {"2026/12/14 12:00:04 [error] 1#1: x", "2026/12/14 12:00:04", "", "", "[error] 1#1: x", 1},
    {"[Thu " CLASSIC ".41 2026] [core:error] x", "Thu " CLASSIC ".41 2026", "", "",
     "[core:error] x", 1},
    {"14-Dec-2026 17:10:42.518 security: info: x", "14-Dec-2026 17:10:42.518", "", "",
     "security: info: x", 1},
    {CLASSIC " imap-login: Info: x", CLASSIC, "", "", "imap-login: Info: x", 1},
    {"2026-12-14 08:02:11 +0100 [12] x", "2026-12-14 08:02:11 +0100", "", "", "[12] x", 1},
    {"2026-12-14 08:02:11.1 UTC [12] x", "2026-12-14 08:02:11.1 UTC", "", "", "[12] x", 1},
    {"2026-12-14  8:02:11 7 [Warning] x", "2026-12-14  8:02:11", "", "", "7 [Warning] x", 1},
    {"261214  8:02:11 [Warning] x", "261214  8:02:11", "", "", "[Warning] x", 1},
    {"[2026-12-14 08:02:11.120][api][ERROR] x", "2026-12-14 08:02:11.120", "", "", "[api][ERROR] x",
     1},
    {"<187>" CLASSIC " h nginx: 2026/12/14 12:00:04 [error] x", CLASSIC, "nginx", "", "[error] x",
     1},
    {"<38>a[1]: " RFC3339 " h b[2]: x", RFC3339, "a", "1", "h b[2]: x", 1},
    {"::1 - a [01/Jan/2000:00:00:00 +0000] \\\" [" ACCESS "] \"GET\"", ACCESS, "", "", NULL, 1},
    {"example.org:80 192.0.2.1 - - [" ACCESS "] \"GET\"", ACCESS, "", "", NULL, 1},
    {"{\"a\":{\"time\":1},\"time\":\"" RFC3339 "\"}", RFC3339, "", "", NULL, 1},
};

#define ROW_COUNT (sizeof rows / sizeof *rows)

static void each_envelope_gives_its_parts(void)
{
    for (const struct row *row = rows; row < rows + ROW_COUNT; row++) {
        struct ips_envelope envelope;

        fprintf(stderr, "%s\n", row->line);
        ips_envelope_parse(row->line, strlen(row->line), &envelope);
        CHECK(ips_span_is(envelope.stamp, row->stamp));
        CHECK(ips_span_is(envelope.program, row->program));
        CHECK(ips_span_is(envelope.pid, row->pid));
        CHECK(ips_span_is(envelope.message, row->message ?: row->line));
        CHECK(envelope.count == row->repeats);
    }
}

static void nuls_around_a_line_are_dropped(void)
{
    static const char line[] = "\0\0\0<38>a[1]: b\0c\0";
    struct ips_envelope envelope;

    ips_envelope_parse(line, sizeof line - 1, &envelope);
    CHECK(envelope.message.length == 3 && memcmp(envelope.message.start, "b\0c", 3) == 0);
}

static void a_summary_that_rsyslog_cut_stays_wrapped(void)
{
    char line[1024];
    struct ips_envelope envelope;
    int length = sprintf(line, "<38>a[1]: message repeated 2 times: [%800s]", "x");

    ips_envelope_parse(line, length, &envelope);
    CHECK(envelope.count == 1 && envelope.message.start == strstr(line, "message"));
}

static void no_message_changes_its_envelope(void)
{
    static const char *const headers[] = {CLASSIC " h real[7]: user ", "<38>real[7]: user ",
                                          "<38>1 - h real 7 - [a] user "};
    char line[512];
    struct ips_envelope envelope;

    for (size_t i = 0; i < 3 * ROW_COUNT; i++) {
        int length = sprintf(line, "%s%s.", headers[i % 3], rows[i / 3].line);

        ips_envelope_parse(line, length, &envelope);
        CHECK(ips_span_is(envelope.program, "real") && ips_span_is(envelope.pid, "7"));
        CHECK(envelope.message.start == strstr(line, "user ") && envelope.count == 1);
        CHECK(envelope.stamp.length == 0 || envelope.stamp.start == line);
    }
}

static bool lies_in(struct ips_span span, const char *line, size_t length)
{
    return span.start >= line && span.length <= length && span.start + span.length <= line + length;
}

/* Each line has an allocation of its exact size, so that the sanitizer sees any overrun. */
static void mangled_lines_stay_in_bounds(void)
{
    static const char bytes[] = "0 9:[]\"\\<>-+.,/TZ{}\0\xff";
    struct ips_stamp_reader *reader = ips_stamp_reader_new();
    uint64_t seed = 1;

    for (int round = 0; round < 300000; round++) {
        const char *original = rows[random_below(&seed, ROW_COUNT)].line;
        size_t length = random_below(&seed, strlen(original) + 1);
        char *line = memcpy(malloc(length), original, length);
        struct ips_envelope envelope;

        for (int changes = random_below(&seed, 4); changes > 0 && length > 0; changes--)
            line[random_below(&seed, length)] = bytes[random_below(&seed, sizeof bytes - 1)];
        ips_envelope_parse(line, length, &envelope);
        CHECK(lies_in(envelope.message, line, length) && lies_in(envelope.stamp, line, length));
        CHECK(lies_in(envelope.program, line, length) && lies_in(envelope.pid, line, length));
        ips_stamp_read_ns(reader, envelope.stamp, 0);
        ips_stamp_read_ns(reader, (struct ips_span){line, length}, INT64_MAX);
        free(line);
    }
    ips_stamp_reader_free(reader);
}

static bool same_span(struct ips_span a, struct ips_span b)
{
    return a.length == b.length && (!a.length || a.start == b.start);
}

/* Each line is the start of the one before, and the end of another. */
static void the_line_before_changes_no_envelope(void)
{
    struct ips_envelope_memo memo = {0};
    char line[1024] = "";
    uint64_t seed = 2;
    int remembered = 0;

    for (int round = 0; round < 300000; round++) {
        const char *other = rows[random_below(&seed, ROW_COUNT)].line;
        size_t kept = round % 4 ? random_below(&seed, strnlen(line, 70) + 1) : 0;
        struct ips_envelope alone, after;

        snprintf(line + kept, sizeof line - kept, "%s",
                 other + (round % 4 > 1 ? random_below(&seed, strlen(other) + 1) : 0));
        remembered += memo.length && strncmp(line, memo.header, memo.length) == 0;
        ips_envelope_take_off(line, strlen(line), NULL, &alone);
        ips_envelope_take_off(line, strlen(line), &memo, &after);
        CHECK(same_span(alone.message, after.message) && same_span(alone.stamp, after.stamp));
        CHECK(same_span(alone.program, after.program) && same_span(alone.pid, after.pid));
        CHECK(alone.count == after.count);
    }
    CHECK(remembered > 1000);
}

int main(void)
{
    each_envelope_gives_its_parts();
    nuls_around_a_line_are_dropped();
    a_summary_that_rsyslog_cut_stays_wrapped();
    no_message_changes_its_envelope();
    mangled_lines_stay_in_bounds();
    the_line_before_changes_no_envelope();
}
