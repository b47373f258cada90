/* Sends streams through the line cutter and the unwrapper, as a file source and a worker do. */
#include "check.h"
#include "text/container.h"
#include "text/cursor.h"
#include "text/lines.h"

#define STAMP "2026-12-14T06:01:12.73Z"
#define FRAGMENT_BYTES 16384

static struct ips_batch batch;
static uint64_t seed = 4;

/* A stream and what should come of it: `NUMBER TEXT` for each line that is not blank. */
struct log {
    FILE *stream, *expected;
    char *stream_text, *expected_text;
    size_t stream_length, expected_length, lines, oversized;
};

static void open_log(struct log *log)
{
    *log = (struct log){0};
    log->stream = open_memstream(&log->stream_text, &log->stream_length);
    log->expected = open_memstream(&log->expected_text, &log->expected_length);
}

static void put_run(FILE *file, char byte, size_t length)
{
    char *run = memset(malloc(length + 1), byte, length);

    fwrite(run, 1, length, file);
    free(run);
}

/* The line that was just ended holds `length` times `byte`. */
static void expect_run(struct log *log, char byte, size_t length)
{
    if (length > IPS_RECORD_MAX_BYTES) {
        log->oversized++;
    } else if (length > 0) {
        fprintf(log->expected, "%zu ", log->lines);
        put_run(log->expected, byte, length);
        fputc('\n', log->expected);
    }
}

static size_t unwrap(struct ips_unwrapper *unwrapper, size_t lines_before, FILE *results)
{
    size_t oversized = 0;

    ips_unwrapper_begin(unwrapper, &batch);
    for (struct ips_unwrapped next; ips_unwrapper_next(unwrapper, &next);) {
        struct ips_cursor line = ips_cursor_over_line(next.line);

        oversized += next.oversized;
        CHECK(next.stamp.length == 0 || ips_span_is(next.stamp, STAMP));
        if (line.at < line.end)
            fprintf(results, "%zu %.*s\n", lines_before + next.index + 1,
                    (int)ips_cursor_left(&line), line.at);
    }
    return oversized;
}

static void check_log(struct log *log)
{
    struct ips_lines *lines = ips_lines_new();
    struct ips_unwrapper *unwrapper = ips_unwrapper_new();
    char *text;
    size_t length, offset = 0, line_count = 0, oversized = 0, room;
    FILE *results = open_memstream(&text, &length);

    fclose(log->stream);
    fclose(log->expected);
    for (bool final = false; !final;) {
        char *space = ips_lines_begin(lines, &batch, &room);
        size_t left = log->stream_length - offset;
        size_t added = random_below(&seed, 2) ? room : random_below(&seed, room / 8);

        added = added < left ? added : left;
        memcpy(space, log->stream_text + offset, added);
        offset += added;
        final = left == 0;
        oversized +=
            ips_lines_end(lines, &batch, added, final ? IPS_READ_FINAL : IPS_READ_BETWEEN_WRITES);
        CHECK(batch.text_length <= IPS_BATCH_TEXT_BYTES);
        oversized += unwrap(unwrapper, line_count, results);
        line_count += ips_lines_count(batch.text, batch.text_length);

        /* A reader that resumes there sees exactly the lines that are still to come. */
        size_t resume = offset - ips_lines_pending_bytes(lines);
        CHECK(final || resume == 0 || memchr("\n", log->stream_text[resume - 1], 2));
        CHECK(final || ips_lines_count(log->stream_text, resume) == line_count);
    }
    fclose(results);
    CHECK(ips_lines_pending_bytes(lines) == 0);
    CHECK(strcmp(text, log->expected_text) == 0);
    CHECK(line_count == log->lines && oversized == log->oversized);
    free(text);
    free(log->stream_text);
    free(log->expected_text);
    ips_unwrapper_free(unwrapper);
    ips_lines_free(lines);
}

static size_t random_length(void)
{
    switch (random_below(&seed, 12)) {
    case 0:
        return IPS_RECORD_MAX_BYTES - 1 + random_below(&seed, 3);
    case 1:
        return random_below(&seed, 400000);
    case 2:
        return random_below(&seed, 40000);
    default:
        return random_below(&seed, 4) * 40;
    }
}

static void plain_lines_come_out_once_however_they_were_saved(void)
{
    struct log log;

    open_log(&log);
    for (int line = 0; line < 30; line++) {
        size_t length = random_length() + (line == 29);

        put_run(log.stream, '\0', random_below(&seed, 4) ? 0 : random_length());
        put_run(log.stream, 'a' + line % 26, length);
        if (line < 29 || random_below(&seed, 2))
            fputs(random_below(&seed, 2) ? "\n" : "\r\n", log.stream);
        log.lines++;
        expect_run(&log, 'a' + line % 26, length);
    }
    check_log(&log);
}

static void put_fragment(struct log *log, bool is_docker, int stream, size_t length, bool is_last)
{
    const char *name = stream ? "stderr" : "stdout";

    if (is_docker)
        fputs("{\"log\":\"", log->stream);
    else
        fprintf(log->stream, STAMP " %s %c ", name, is_last ? 'F' : 'P');
    put_run(log->stream, name[3], length);
    if (is_docker)
        fprintf(log->stream, "%s\",\"stream\":\"%s\",\"time\":\"" STAMP "\"}",
                is_last ? "\\r\\n" : "", name);
    fputc('\n', log->stream);
    log->lines++;
}

/* Short lines of the other stream come between a line's fragments. */
static void a_split_line_comes_out_whole_or_not_at_all(bool is_docker)
{
    struct log log;

    open_log(&log);
    for (int line = 0; line < 30; line++) {
        int stream = random_below(&seed, 2);
        size_t length = random_length(), left = length;

        for (; left >= FRAGMENT_BYTES; left -= FRAGMENT_BYTES) {
            put_fragment(&log, is_docker, stream, FRAGMENT_BYTES, false);
            if (random_below(&seed, 2)) {
                put_fragment(&log, is_docker, !stream, 20, true);
                expect_run(&log, "eo"[stream], 20);
            }
        }
        put_fragment(&log, is_docker, stream, left, true);
        expect_run(&log, "oe"[stream], length);
    }
    check_log(&log);
}

static void a_fragment_that_escapes_have_swollen_is_still_joined(void)
{
    struct log log;

    open_log(&log);
    fputs("{\"log\":\"", log.stream);
    for (int i = 0; i < FRAGMENT_BYTES; i++)
        fputs("\\u006f", log.stream);
    fputs("\",\"stream\":\"stdout\",\"attrs\":{\"tag\":\"a\"},\"time\":\"" STAMP "\"}\n",
          log.stream);
    log.lines++;
    put_fragment(&log, true, 0, 5, true);
    expect_run(&log, 'o', FRAGMENT_BYTES + 5);
    check_log(&log);
}

static void the_rest_of_an_oversized_fragment_is_no_line(void)
{
    struct log log;

    open_log(&log);
    put_fragment(&log, false, 0, 100000, false);
    put_fragment(&log, false, 0, 5, true);
    log.oversized++;
    put_fragment(&log, false, 0, 7, true);
    expect_run(&log, 'o', 7);
    check_log(&log);
}

static void an_unfinished_line_comes_out_only_if_it_was_not_cut(void)
{
    struct log log;

    open_log(&log);
    put_fragment(&log, true, 1, FRAGMENT_BYTES, false);
    put_fragment(&log, true, 0, 9, false);
    expect_run(&log, 'o', 9);
    check_log(&log);
}

static void newlines_are_counted_at_any_length_and_offset(void)
{
    static char text[40000];

    for (int round = 0; round < 300; round++) {
        size_t start = random_below(&seed, 64), count = 0;
        size_t length = random_below(&seed, round % 2 ? 100 : sizeof text - 64);

        for (size_t i = start; i < start + length; i++)
            count += (text[i] = random_below(&seed, round % 5) ? '\x8a' : '\n') == '\n';
        CHECK(ips_lines_count(text + start, length) == count);
    }
}

int main(void)
{
    for (int round = 0; round < 25; round++) {
        plain_lines_come_out_once_however_they_were_saved();
        a_split_line_comes_out_whole_or_not_at_all(true);
        a_split_line_comes_out_whole_or_not_at_all(false);
    }
    a_fragment_that_escapes_have_swollen_is_still_joined();
    the_rest_of_an_oversized_fragment_is_no_line();
    an_unfinished_line_comes_out_only_if_it_was_not_cut();
    newlines_are_counted_at_any_length_and_offset();
}
