#pragma once

#include <stddef.h>

/* python: begin */
/* Bytes that something else owns. They may hold NULs, and end without one. */
struct ips_span {
    const char *start;
    size_t length;
};
/* python: end */
