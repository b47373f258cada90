/* A line that blames an address, on its way from the matcher to a ban. */
#pragma once

#include "batch.h"
#include "text/span.h"
#include "vector.h"

/* python: begin */
/* As `Role` in ips/jails/model.py. */
enum ips_role {
    IPS_ROLE_FAILURE,
    IPS_ROLE_FIRST,
    IPS_ROLE_ONCE,
    IPS_ROLE_LAST,
    IPS_ROLE_UNCONNECTED, /* a failure that is no line, such as a binary record */
};
/* python: end */

#define IPS_NO_RULE UINT16_MAX

struct ips_hit {
    struct ips_address address;
    int64_t time_ns;     /* or IPS_NO_TIME */
    uint64_t connection; /* tells the connections of one address apart */
    struct ips_span line;
    uint32_t position; /* in the batch: see `positions_are_offsets` */
    uint32_t count;    /* the failures it stands for; 0 once its connection has absorbed it */
    uint16_t jail;     /* among the matcher's */
    uint16_t rule;     /* among the jail's */
    uint8_t role;
    bool banned; /* the jail's answer: this failure led to a ban */
};

struct ips_hits {
    IPS_VECTOR(struct ips_hit) list; /* in the order of their lines */
    bool positions_are_offsets;      /* else line numbers, which are too dear to count for all */
    uint32_t oversized, gave_up;     /* lines that were skipped */
};

static inline struct ips_hit ips_hit_of_failure(const struct ips_failure *failure, const char *text,
                                                uint16_t jail)
{
    return (struct ips_hit){
        .address = failure->address,
        .time_ns = failure->time_ns,
        .line = {text + failure->evidence_offset, failure->evidence_length},
        .count = failure->count,
        .jail = jail,
        .rule = IPS_NO_RULE,
        .role = IPS_ROLE_UNCONNECTED,
    };
}
