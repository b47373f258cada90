/* Hyperscan's part: one pass over a whole batch finds the literals that rules need. */
#pragma once

#include "match/pattern.h"
#include "vector.h"

#include <stdint.h>

/* python: begin */
struct ips_literal {
    struct ips_span text;
    uint32_t rule;
    bool caseless;
};
/* python: end */

struct ips_prefilter;

struct ips_sighting {
    uint32_t offset; /* of the literal's last byte */
    uint32_t rule;
};

/* One for each thread. It starts zeroed. */
struct ips_prefilter_scratch {
    struct hs_scratch *hyperscan;
    IPS_VECTOR(struct ips_sighting) sightings; /* of the last scan, by offset */
};

/* `error` has IPS_ERROR_BYTES. */
struct ips_prefilter *ips_prefilter_new(const struct ips_literal *literals, size_t count,
                                        char *error);
void ips_prefilter_free(struct ips_prefilter *prefilter);

/* Makes the scratch fit this prefilter too. */
bool ips_prefilter_prepare(const struct ips_prefilter *prefilter,
                           struct ips_prefilter_scratch *scratch);
void ips_prefilter_scratch_release(struct ips_prefilter_scratch *scratch);

void ips_prefilter_scan(const struct ips_prefilter *prefilter,
                        struct ips_prefilter_scratch *scratch, struct ips_span text);
