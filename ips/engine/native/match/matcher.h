/*
 * From a batch to its hits, for all the jails that read one source. It keeps nothing from one batch
 * to the next, so threads may match the batches of one file in any order.
 */
#pragma once

#include "batch.h"
#include "match/filter.h"
#include "match/prefilter.h"

/* python: begin */
#define IPS_MATCHER_MAX_RULES 4096

struct ips_matcher;

/*
 * A literal's `rule` counts through all the filters. A rule with no literal runs on every line.
 * `error` has IPS_ERROR_BYTES.
 */
struct ips_matcher *ips_matcher_new(const struct ips_filter *filters, size_t filter_count,
                                    const struct ips_literal *literals, size_t literal_count,
                                    char *error);
void ips_matcher_free(struct ips_matcher *matcher);
/* python: end */

/* One for each thread. */
struct ips_match_scratch;

struct ips_match_scratch *ips_match_scratch_new(void);
void ips_match_scratch_free(struct ips_match_scratch *scratch);
bool ips_matcher_prepare(const struct ips_matcher *matcher, struct ips_match_scratch *scratch);

struct ips_match_clock {
    int64_t now_ns;      /* for lines that are timed on arrival */
    int64_t unix_now_ns; /* the same moment, which stamps are read against */
    bool trusts_future;  /* else a stamp that is well ahead of now counts as none */
};

/* The hits last until the scratch's next batch, and point into this one. */
struct ips_hits *ips_matcher_run(const struct ips_matcher *matcher,
                                 struct ips_match_scratch *scratch, const struct ips_batch *batch,
                                 const struct ips_match_clock *clock);
