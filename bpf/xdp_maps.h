/*
 * What the XDP program and user space share. Changing a struct that lies in a pinned map means a
 * new IPS_XDP_FORMAT; docs/firewall.md lists those maps. Times are nanoseconds on the kernel's
 * CLOCK_BOOTTIME.
 */
#pragma once

#include <stdint.h>

/* python: begin */
#define IPS_XDP_FORMAT 1
#define IPS_MAX_JAILS 1024
#define IPS_JAIL_NAME_BYTES 128
#define IPS_JAIL_PORT_RANGES 64

/* One record for each ban, so bans of one client, or of nested networks, never mask each other. */
struct ips_xdp_ban_key {
    uint8_t address[16]; /* IPv4 as ::ffff:a.b.c.d */
    uint16_t prefix;     /* of 128 bits */
    uint16_t jail;       /* an index into the `jails` map */
};

struct ips_xdp_ban {
    int64_t since_ns, expires_ns;
};

struct ips_xdp_ports {
    uint16_t protocol, first, last;
};

struct ips_xdp_jail {
    uint32_t range_count; /* 0: all traffic */
    struct ips_xdp_ports ranges[IPS_JAIL_PORT_RANGES];
    char name[IPS_JAIL_NAME_BYTES]; /* empty in a free slot */
};

/* One for each CPU. */
struct ips_xdp_counters {
    uint64_t passed, banned, blocklisted, dropped_bytes;
    uint64_t clock_jiffies; /* when clock_ns was read */
    int64_t clock_ns;
    uint64_t monitor_seen, monitor_lost;
};

/* Slots of the `ranges4` and `ranges6` maps. */
enum ips_xdp_list {
    IPS_XDP_ALLOWLIST,
    IPS_XDP_BLOCKLIST,
    IPS_XDP_LISTS,
};

enum ips_xdp_verdict {
    IPS_XDP_PASSED,
    IPS_XDP_ALLOWED, /* it would have been dropped, but for the allowlist */
    IPS_XDP_BANNED,
    IPS_XDP_BLOCKLISTED,
};

struct ips_xdp_monitor {
    uint32_t verdicts; /* a bit for each verdict to log */
};

#define IPS_XDP_SNAP_BYTES 256

struct ips_xdp_packet {
    int64_t time_ns;
    uint32_t interface, length;
    uint16_t captured, jail;
    uint8_t verdict, has_ethernet, unused[2];
    uint8_t bytes[IPS_XDP_SNAP_BYTES];
};
/* python: end */

/*
 * The lists are sorted, disjoint ranges in host byte order, behind a head. For IPv4 the head has an
 * element for each /16, which gives the first and one past the last range that reach into it. For
 * IPv6 it is one element, with those two indexes for the whole list in `first`.
 */
#define IPS_XDP_RANGES4_HEAD 65536
#define IPS_XDP_SEARCH_STEPS 24

struct ips_xdp_range4 {
    uint32_t first, last;
};

struct ips_xdp_range6 {
    uint64_t first[2], last[2];
};

/*
 * The index spares most packets any hash look-up. For each prefix length in use, the source's
 * network picks a byte of the `filter` map, which has bit `jail % 8` set for every ban that falls
 * there. Both are derived from the bans by each daemon, and not pinned.
 */
#define IPS_XDP_PREFIXES 129

struct ips_xdp_prefix {
    uint64_t mask[2];
    uint32_t length, bans;
};

struct ips_xdp_hash {
    uint64_t keys[2];
    uint32_t cells;
};

struct ips_xdp_index {
    struct ips_xdp_hash hash;
    uint32_t jail_count;
    uint32_t prefix_counts[2]; /* IPv4, IPv6. A prefix never moves, so no packet misses it. */
    struct ips_xdp_prefix prefixes[2][IPS_XDP_PREFIXES];
};

/* The halves of the address are as they lie in memory. */
static inline uint32_t ips_xdp_cell(const struct ips_xdp_hash *hash, uint64_t high, uint64_t low,
                                    uint32_t prefix)
{
    uint64_t mixed = (high ^ hash->keys[0]) * 0x9e3779b97f4a7c15u;

    mixed = (mixed ^ mixed >> 32 ^ low) * (hash->keys[1] | 1);
    mixed = ((mixed ^ mixed >> 32) + prefix) * 0xd6e8feb86659fd93u;
    return (mixed >> 32) * hash->cells >> 32;
}
