/* Wherever reads cut an error log, every true failure comes out, and no forged one. */
#include "check.h"
#include "text/lines.h"

#include <string.h>

#define OPENING "2026/12/14 12:00:04 [error] 5#5: *7 "
#define CLIENT ", client: 203.0.113.5, server: _, request: \"GET "
#define TRUE_LINE OPENING "user \"true\": password mismatch" CLIENT "/ HTTP/1.1\"\n"
#define FORGED_LINE OPENING "user \"forged\": password mismatch" CLIENT "/ HTTP/1.1\"\n"
#define MISSING "\" failed (2: No such file or directory)" CLIENT
#define ENTRIES 20000

static struct ips_batch batch;
static uint64_t seed = 9;

static size_t occurrences(const char *literal)
{
    const char *at = batch.text, *end = at + batch.text_length;
    size_t count = 0;

    for (; (at = memmem(at, end - at, literal, strlen(literal))); at++)
        count++;
    return count;
}

/* Returns whether it is a true failure. */
static bool put_entry(FILE *log)
{
    /* A container's fragment would make the cutter wait for the rest of its line. */
    static const char *const last_lines[] = {"", OPENING "open() \"/",
                                             "2026-12-14T06:01:12Z stderr P "};

    switch (random_below(&seed, 3)) {
    case 0:
        fputs(TRUE_LINE, log);
        return true;
    case 1:
        fprintf(log, OPENING "open() \"/%0*d" MISSING "/ HTTP/1.1\"\n",
                (int)random_below(&seed, 900), 0);
        return false;
    default:
        fprintf(log,
                OPENING "open() \"/a" MISSING "/ HTTP/1.1\"\n" FORGED_LINE "%s" MISSING
                        "/%%0A%%0a HTTP/1.1\"\n",
                last_lines[random_below(&seed, 3)]);
        return false;
    }
}

int main(void)
{
    struct ips_lines *lines = ips_lines_new();
    char *text;
    size_t length, written = 0, counted = 0, room, added = 1;
    FILE *log = open_memstream(&text, &length);

    for (int i = 0; i < ENTRIES; i++)
        written += put_entry(log);
    fclose(log);
    for (size_t offset = 0; added > 0; offset += added) {
        ips_batch_clear(&batch);
        char *space = ips_lines_begin(lines, &batch, &room);

        added = random_below(&seed, 4) ? 1 + random_below(&seed, 3000) : room;
        added = added < length - offset ? added : length - offset;
        bool may_split = added > 0 && added < room && text[offset + added - 1] == '\n';
        enum ips_read_end read_end = may_split ? IPS_READ_ANYWHERE : IPS_READ_BETWEEN_WRITES;

        memcpy(space, text + offset, added);
        CHECK(ips_lines_end(lines, &batch, added, added ? read_end : IPS_READ_FINAL) == 0);
        CHECK(occurrences("forged") == 0);
        counted += occurrences("true");
    }
    CHECK(counted == written);
    ips_lines_free(lines);
    free(text);
}
