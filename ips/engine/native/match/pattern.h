/* One PCRE2 pattern, on bytes, under a match limit. */
#pragma once

#include "text/span.h"

#include <stdbool.h>

/* python: begin */
#define IPS_ERROR_BYTES 256

struct ips_pattern;

struct ips_pattern_error {
    char message[IPS_ERROR_BYTES];
    size_t offset;
};

/* The groups `host` and `connection` are what a match gives. Either may stand more than once. */
struct ips_pattern *ips_pattern_new(const char *regex, size_t length,
                                    struct ips_pattern_error *error);
void ips_pattern_free(struct ips_pattern *pattern);
bool ips_pattern_has_host(const struct ips_pattern *pattern);

/* Where its first match in the text ends, or -1. For explaining, not for speed. */
long ips_pattern_match_end(const struct ips_pattern *pattern, const char *text, size_t length);
/* python: end */

/* One for each thread. */
struct ips_pattern_scratch;

struct ips_pattern_scratch *ips_pattern_scratch_new(void);
void ips_pattern_scratch_free(struct ips_pattern_scratch *scratch);

struct ips_captures {
    struct ips_span host, connection;
};

enum ips_pattern_result {
    IPS_PATTERN_MISSED,
    IPS_PATTERN_MATCHED,
    IPS_PATTERN_GAVE_UP,
};

/* Sets the captures that took part in the match, and leaves the others as they were. */
enum ips_pattern_result ips_pattern_match(const struct ips_pattern *pattern,
                                          struct ips_pattern_scratch *scratch, struct ips_span text,
                                          struct ips_captures *captures);
