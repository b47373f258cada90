/*
 * A copy of the bans that the kernel holds, so that an update writes only what differs, and never
 * has to ask. It probes linearly from the client's cell of the XDP filter: all bans of a client,
 * and all that share a cell, lie in one run of slots.
 */
#pragma once

#include "bans/ban.h"
#include "xdp_maps.h"

#define IPS_LEDGER_CELLS_PER_SLOT 3

struct ips_ledger {
    struct ips_xdp_hash hash;
    struct ips_ban *slots; /* a free one has expires_ns 0 */
    size_t slot_count, count, capacity;
};

/* A multiple of 8. */
uint32_t ips_ledger_cells(uint32_t capacity);

bool ips_ledger_init(struct ips_ledger *ledger, uint32_t capacity);
void ips_ledger_destroy(struct ips_ledger *ledger);

struct ips_ban *ips_ledger_find(const struct ips_ledger *ledger, const struct ips_network *client,
                                uint16_t jail);

/* Adds or replaces. There must be room, and the ban must not expire at 0. */
void ips_ledger_put(struct ips_ledger *ledger, const struct ips_ban *ban);
void ips_ledger_remove(struct ips_ledger *ledger, const struct ips_ban *ban);

static inline uint32_t ips_ledger_cell(const struct ips_ledger *ledger,
                                       const struct ips_network *client)
{
    uint64_t halves[2];

    memcpy(halves, &client->address, sizeof halves);
    return ips_xdp_cell(&ledger->hash, halves[0], halves[1], client->prefix);
}

static inline struct ips_ban *ips_ledger_home(const struct ips_ledger *ledger,
                                              const struct ips_network *client)
{
    return &ledger->slots[ips_ledger_cell(ledger, client) / IPS_LEDGER_CELLS_PER_SLOT];
}

static inline struct ips_ban *ips_ledger_next(const struct ips_ledger *ledger, struct ips_ban *slot)
{
    return ++slot == ledger->slots + ledger->slot_count ? ledger->slots : slot;
}

/* Visits the client's bans, among others. */
#define IPS_LEDGER_FOR_RUN(slot, ledger, client)                                                   \
    for (struct ips_ban *slot = ips_ledger_home(ledger, client); slot->expires_ns;                 \
         slot = ips_ledger_next(ledger, slot))

static inline bool ips_ledger_is_of(const struct ips_ban *ban, const struct ips_network *client)
{
    return memcmp(&ban->client, client, sizeof *client) == 0;
}
