#include "match/line_text.h"

#include "text/cursor.h"

#define KERNEL_TAG_SEEN " kernel: [    0.000000] "
/* ASCII's "substitute": like U+FFFD it is no letter, digit or space. */
#define NOT_A_CHARACTER '\x1a'

static bool is_ascii(const char *text, size_t length)
{
    uint64_t any = 0, word;
    size_t i = 0;

    for (; i + sizeof word <= length; i += sizeof word) {
        memcpy(&word, text + i, sizeof word);
        any |= word;
    }
    for (; i < length; i++)
        any |= (unsigned char)text[i];
    return !(any & UINT64_C(0x8080808080808080));
}

/* The length of the character that starts here, or 0 if none does. */
static size_t character_bytes(const unsigned char *text, size_t left)
{
    unsigned first = text[0];
    size_t length = first < 0x80 ? 1 : first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    /* The second byte's range rules out overlong forms, surrogates, and what is past U+10FFFF. */
    unsigned least = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    unsigned most = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;

    if (first > 0xf4 || length > left)
        return 0;
    for (size_t i = 1; i < length; i++, least = 0x80, most = 0xbf)
        if (text[i] < least || text[i] > most)
            return 0;
    return length;
}

static void make_valid(char *text, size_t length)
{
    for (size_t i = 0; i < length;) {
        size_t bytes = character_bytes((unsigned char *)text + i, length - i);

        if (!bytes)
            text[i] = NOT_A_CHARACTER;
        i += bytes ? bytes : 1;
    }
}

static char *put_escaped(char *at, struct ips_cursor rest)
{
    const char *newline;

    while ((newline = memchr(rest.at, '\n', ips_cursor_left(&rest)))) {
        at = mempcpy(mempcpy(at, rest.at, newline - rest.at), "\\n", 2);
        rest.at = newline + 1;
    }
    return mempcpy(at, rest.at, ips_cursor_left(&rest));
}

/* Puts the host and the tag, if the record is the kernel's. */
static char *put_kernel_tag(char *at, struct ips_cursor *record)
{
    const char *space = memchr(record->at, ' ', ips_cursor_left(record));
    struct ips_cursor rest = {space, record->end};

    if (!space || !ips_cursor_take(&rest, IPS_KERNEL_TAG))
        return at;
    at = put_escaped(at, (struct ips_cursor){record->at, space});
    *record = rest;
    return mempcpy(at, KERNEL_TAG_SEEN, strlen(KERNEL_TAG_SEEN));
}

struct ips_line_text ips_line_text_write(char *buffer, struct ips_span line, struct ips_cut cut)
{
    struct ips_cursor rest = {line.start + cut.end, line.start + line.length};
    char *at = cut.start
                   ? put_escaped(buffer, (struct ips_cursor){line.start, line.start + cut.start})
                   : buffer;

    if (cut.is_header)
        at = put_kernel_tag(at, &rest);
    at = put_escaped(at, rest);
    *at++ = '\n';

    struct ips_line_text text = {{buffer, at - buffer}, !is_ascii(buffer, at - buffer)};
    if (text.is_unicode)
        make_valid(buffer, text.span.length);
    return text;
}
