/* Between packed bans and the store's rows, for Python would need an object for each. */
#pragma once

#include "bans/events.h"

/* python: begin */
struct ips_ban_row {
    struct ips_network client;
    uint8_t ended_by; /* the event's kind */
    uint16_t jail, origin, repeats;
    int64_t since_ns, expires_ns, ends_ns;
    uint32_t failures, order;
};

/*
 * A row for each event but expiries, with times moved by `offset_ns`. They are sorted by client,
 * which visits each page of an index once; one client's rows keep their order. Returns how many.
 */
size_t ips_ban_rows_from_events(const struct ips_ban_event *events, size_t count, int64_t offset_ns,
                                struct ips_ban_row *rows);

/*
 * The reverse, from columns. Each of the last three is `count` decimal numbers with commas between.
 * Returns false if a value cannot be one that was stored.
 */
bool ips_ban_rows_to_bans(const struct ips_network *clients, const uint16_t *jails,
                          const uint16_t *origins, const char *repeats, const char *since,
                          const char *expires, size_t count, int64_t offset_ns,
                          struct ips_ban *bans);
/* python: end */
