/*
 * Counts by network and jail, in bounded memory, safe from any thread. When it is full it forgets
 * the counts that ended first, so it can count too few, and never too many.
 */
#pragma once

#include "bans/ban.h"

struct ips_tally;

struct ips_tally *ips_tally_new(size_t capacity);
void ips_tally_free(struct ips_tally *tally);

struct ips_tally_sum {
    uint32_t in_jail, in_all_jails;
};

/* Leaves out the counts that ended before `oldest_ns`. */
struct ips_tally_sum ips_tally_read(struct ips_tally *tally, const struct ips_network *network,
                                    uint16_t jail, int64_t oldest_ns);

/* Both return the new count. A count lasts until the latest `ends_ns` given for it. */
uint32_t ips_tally_set(struct ips_tally *tally, const struct ips_network *network, uint16_t jail,
                       uint32_t count, int64_t ends_ns);
uint32_t ips_tally_add(struct ips_tally *tally, const struct ips_network *network, uint16_t jail,
                       int change, int64_t ends_ns);

void ips_tally_clear_jail(struct ips_tally *tally, uint16_t jail);
