/*
 * From a batch to the hits of one line filter. It takes lines as they were written: no envelope is
 * parsed, and no container's line is decoded.
 */
#pragma once

#include "match/line_filter.h"
#include "match/match_clock.h"
#include "match/prefilter.h"

/* python: begin */
struct ips_line_matcher;

/* A rule with no literal runs on every line. `error` has IPS_ERROR_BYTES. */
struct ips_line_matcher *ips_line_matcher_new(const struct ips_line_filter *filter,
                                              const struct ips_literal *literals,
                                              size_t literal_count, char *error);
void ips_line_matcher_free(struct ips_line_matcher *matcher);
/* python: end */

/* One for each thread. */
struct ips_line_scratch;

/* Makes the scratch if it is NULL. */
bool ips_line_matcher_prepare(const struct ips_line_matcher *matcher,
                              struct ips_line_scratch **scratch);
void ips_line_scratch_free(struct ips_line_scratch *scratch);

/* Adds to the hits, and keeps them in order. A matcher's place is its jail's; some are NULL. */
void ips_line_matchers_run(struct ips_line_matcher *const *matchers, size_t count,
                           struct ips_line_scratch *scratch, const struct ips_batch *batch,
                           const struct ips_match_clock *clock, struct ips_hits *hits);
