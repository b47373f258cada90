/* The rules that a message may match, because their fast patterns are in it. */
#pragma once

#include "packets/detector.h"

struct ips_candidate {
    uint32_t signature;
    bool armed;       /* false once it is decided, until its pattern comes again */
    int64_t spent_to; /* the message up to here has had its alert */
    int64_t found_by; /* the message's length when the pattern was last found */
};

/* Sorted by signature. All zero is empty. */
struct ips_candidates {
    struct ips_buffer items;
    bool any_armed;
};

static inline struct ips_candidate *ips_candidates_begin(const struct ips_candidates *candidates)
{
    return (struct ips_candidate *)candidates->items.bytes;
}

static inline size_t ips_candidates_count(const struct ips_candidates *candidates)
{
    return candidates->items.length / sizeof(struct ips_candidate);
}

/* Arms the rules whose fast pattern is in the bytes. */
void ips_candidates_scan(struct ips_candidates *candidates, struct ips_detector *detector,
                         const struct ips_group *group, const uint8_t *bytes, size_t length,
                         int64_t message_length);
/* The same, by what a device has found in the packet at hand. False if the scan is still needed. */
bool ips_candidates_take_findings(struct ips_candidates *candidates, struct ips_detector *detector,
                                  const struct ips_group *group, const uint8_t *bytes,
                                  size_t length, int64_t message_length);
void ips_candidates_add_unfiltered(struct ips_candidates *candidates, struct ips_detector *detector,
                                   const struct ips_group *group);
/* Forgets those whose pattern has slid out of view. */
void ips_candidates_prune(struct ips_candidates *candidates, int64_t first_held);
