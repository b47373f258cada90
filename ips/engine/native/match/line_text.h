/* The text that a line filter sees: the line without its stamp, as valid UTF-8, and a newline. */
#pragma once

#include "match/hit.h"

/* python: begin */
/* A record's newlines are escaped, which may double it. */
#define IPS_LINE_TEXT_BYTES 131136
/* python: end */

/* How the journal source tags the kernel's records. Filters expect another form. */
#define IPS_KERNEL_TAG " kernel[0]: "

struct ips_line_text {
    struct ips_span span;
    bool is_unicode; /* else it is all ASCII */
};

/* `buffer` has IPS_LINE_TEXT_BYTES. Only a record can hold a newline. */
struct ips_line_text ips_line_text_write(char *buffer, struct ips_span line, struct ips_cut cut);
