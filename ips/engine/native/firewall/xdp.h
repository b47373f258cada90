/*
 * The XDP back end. `clock_offset_ns` is how far this process's CLOCK_BOOTTIME is ahead of the
 * kernel's, which it is in a time namespace. Failures are a negative errno.
 */
#pragma once

#include "firewall/backend.h"
#include "xdp_maps.h"

/* python: begin */
/* The number of elements that the `filter` map needs. */
uint32_t ips_xdp_filter_entries(uint32_t capacity);

/* The index and the filter must be new. Returns NULL and sets errno on failure. */
struct ips_firewall *ips_xdp_new(int bans_fd, int index_fd, int filter_fd, uint32_t capacity,
                                 int64_t clock_offset_ns);

/* Reads the expired bans too. */
int ips_xdp_read_bans(int bans_fd, int64_t clock_offset_ns, struct ips_ban_list *list);

/* Returns a new map for a slot of `ranges4` or `ranges6`. The ranges must be merged. */
int ips_xdp_ranges_map(const uint8_t *ranges, size_t count, bool ipv6);
/* python: end */
