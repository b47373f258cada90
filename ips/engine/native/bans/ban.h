#pragma once

#include "address.h"

/* python: begin */
/* A ban that has no end expires at INT64_MAX. */
struct ips_ban {
    struct ips_network client;
    uint16_t jail;
    uint16_t origin;  /* the host that decided it; 0 is this one */
    uint16_t repeats; /* the client's earlier bans in this jail, where escalation counts them */
    int64_t since_ns, expires_ns;
};

/*
 * Writes the client of each ban as a line, in at most IPS_ADDRESS_TEXT_BYTES, and returns the
 * length of it all. The bans lie `stride` bytes apart, at any alignment.
 */
size_t ips_ban_format_clients(const char *bans, size_t stride, size_t count, char *text);
/* python: end */

static inline bool ips_ban_same_client(const struct ips_network *a, const struct ips_network *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* With a prefix that there is, and no bits set beyond it. */
static inline bool ips_ban_is_network(const struct ips_network *network)
{
    struct ips_network clean = ips_network_of(&network->address, network->prefix);

    return network->prefix <= 128 && ips_ban_same_client(&clean, network);
}
