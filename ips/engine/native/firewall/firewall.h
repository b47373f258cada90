/* What the ban table writes to: XDP maps, or nftables sets. */
#pragma once

#include "bans/ban.h"

/* python: begin */
struct ips_firewall;
/* python: end */

/* All the bans that one client has now, one for each jail. With none, the client is free. */
struct ips_firewall_entry {
    struct ips_network client;
    const struct ips_ban *bans;
    uint32_t ban_count;
    int error; /* set by `update`: 0, or an errno such as E2BIG for a full map */
};

/* The first member of each back end. */
struct ips_firewall {
    /*
     * Makes the kernel agree with the entries, in as few system calls as it can. Calls never
     * overlap, and a client stands at most once in each.
     */
    void (*update)(struct ips_firewall *firewall, struct ips_firewall_entry *entries, size_t count);
};
