/* Compiled rules. Once built, any number of inspectors may share them. */
#pragma once

#include "match/literal_set.h"
#include "packets/signature.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* python: begin */

/* TCP and UDP have a table for each direction, which the server's port indexes. */
enum ips_table {
    IPS_TABLE_STREAM_TO_SERVER,
    IPS_TABLE_STREAM_TO_CLIENT,
    IPS_TABLE_SEGMENT_TO_SERVER,
    IPS_TABLE_SEGMENT_TO_CLIENT,
    IPS_TABLE_LATE_TO_SERVER, /* segments again, once the stream has set its flowbits */
    IPS_TABLE_LATE_TO_CLIENT,
    IPS_TABLE_UDP_TO_SERVER,
    IPS_TABLE_UDP_TO_CLIENT,
    IPS_TABLE_ICMP,
    IPS_TABLE_OTHER,
    IPS_TABLES,
};

struct ips_ruleset;

struct ips_ruleset *ips_ruleset_new(void);
void ips_ruleset_free(struct ips_ruleset *rules);

/* These copy what they are given. They return its number, or -1 and set ips_ruleset_error. */
int ips_ruleset_add_ranges(struct ips_ruleset *rules, const struct ips_range *sorted, size_t count);
/* `flags` are Snort's letters, of ismxAEG. */
int ips_ruleset_add_regex(struct ips_ruleset *rules, const char *regex, size_t length,
                          const char *flags);
/* Rules that match together take effect in the order in which they were added. */
int ips_ruleset_add_signature(struct ips_ruleset *rules, const struct ips_signature *signature);
int ips_ruleset_add_group(struct ips_ruleset *rules, const uint32_t *signatures, size_t count);
const char *ips_ruleset_error(const struct ips_ruleset *rules);

void ips_ruleset_route(struct ips_ruleset *rules, enum ips_table table, uint16_t first_port,
                       uint16_t last_port, int group);
/* Alerts on a client that tries `ports` closed ports within the period. */
void ips_ruleset_watch_scans(struct ips_ruleset *rules, uint32_t ports, int64_t period_ns,
                             uint8_t ipv6_prefix);
/* Lets hits count against addresses that may be forged. */
void ips_ruleset_blame_unverified(struct ips_ruleset *rules);
/* These addresses are never blamed, and the client that their requests name is. */
void ips_ruleset_trust_proxies(struct ips_ruleset *rules, uint32_t ranges);
/* python: end */

struct ips_ranges {
    size_t count;
    struct ips_range items[];
};

/* The rules that one scan serves. */
struct ips_group {
    struct ips_literal_set *fast_patterns; /* ids are signature numbers; NULL if no rule has one */
    uint32_t longest_pattern;
    uint32_t member_count, member_end; /* the end is past the last signature that has a bit */
    const uint8_t *member_bits;
    struct ips_bounds size; /* no rule wants a payload outside these */
    bool has_pass;
    uint32_t unfiltered_count;
    uint32_t unfiltered[]; /* the rules without a fast pattern */
};

static inline bool ips_group_has(const struct ips_group *group, uint32_t signature)
{
    return signature < group->member_end && group->member_bits[signature / 8] >> signature % 8 & 1;
}

struct ips_list {
    void **items;
    size_t count;
};

struct ips_ruleset {
    struct ips_list signatures, ranges, regexes, groups, copies;
    hs_scratch_t *scratch; /* for inspectors to clone; NULL if they need none */
    struct ips_rates *rates;
    uint32_t bit_count;
    bool has_udp, blames_unverified, has_proxies;
    uint32_t proxies;
    uint32_t scan_ports;
    int64_t scan_period_ns;
    uint8_t scan_ipv6_prefix;
    char error[IPS_ERROR_BYTES];
    uint16_t routes[IPS_TABLES][65536]; /* a group's number, plus one */
};

static inline const struct ips_group *ips_ruleset_group(const struct ips_ruleset *rules,
                                                        enum ips_table table, uint16_t port)
{
    uint16_t route = rules->routes[table][port];

    return route ? rules->groups.items[route - 1] : NULL;
}

bool ips_ruleset_in_ranges(const struct ips_ruleset *rules, uint32_t ranges, uint64_t high,
                           uint64_t low);
