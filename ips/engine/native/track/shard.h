/*
 * One part of a tracker: clients and their windows, in a linear-probing table that grows to a cap.
 * It has no lock, clock or I/O of its own.
 */
#pragma once

#include "address.h"
#include "track/window.h"

struct ips_shard_layout {
    struct ips_window_shape shape;
    uint32_t entry_bytes, max_slots;
};

/* Its window follows it. */
struct ips_shard_entry {
    struct ips_address client;
    uint32_t hash;    /* never 0, which marks a free slot */
    uint32_t touched; /* the shard's `touches` at its last failure */
};

/* It starts zeroed. */
struct ips_shard {
    char *entries;
    uint32_t slots, used, touches;
    uint64_t evictions;
};

struct ips_shard_layout ips_shard_layout_for(struct ips_window_shape shape, size_t max_bytes);
uint32_t ips_shard_capacity(uint32_t slots);
void ips_shard_release(struct ips_shard *shard);

/*
 * Adds a client that is not there. A full shard first drops expired windows, then the clients with
 * the fewest failures, longest quiet first. NULL only when out of memory, which counts as an
 * eviction.
 */
struct ips_shard_entry *ips_shard_insert(const struct ips_shard_layout *layout,
                                         struct ips_shard *shard, const struct ips_address *client,
                                         uint32_t hash, int64_t now_ns);

/* Another entry may move into its slot. */
void ips_shard_remove(const struct ips_shard_layout *layout, struct ips_shard *shard,
                      struct ips_shard_entry *entry);

static inline struct ips_window *ips_shard_window(struct ips_shard_entry *entry)
{
    return (struct ips_window *)(entry + 1);
}

static inline struct ips_shard_entry *ips_shard_slot(const struct ips_shard_layout *layout,
                                                     const struct ips_shard *shard, uint32_t slot)
{
    return (struct ips_shard_entry *)(shard->entries + (size_t)slot * layout->entry_bytes);
}

static inline uint32_t ips_shard_home(const struct ips_shard *shard, uint32_t hash)
{
    return (uint64_t)hash * shard->slots >> 32;
}

static inline uint32_t ips_shard_after(const struct ips_shard *shard, uint32_t slot)
{
    return slot + 1 == shard->slots ? 0 : slot + 1;
}

static inline struct ips_shard_entry *ips_shard_find(const struct ips_shard_layout *layout,
                                                     const struct ips_shard *shard,
                                                     const struct ips_address *client,
                                                     uint32_t hash)
{
    for (uint32_t slot = ips_shard_home(shard, hash); shard->used;
         slot = ips_shard_after(shard, slot)) {
        struct ips_shard_entry *entry = ips_shard_slot(layout, shard, slot);

        if (entry->hash == hash && memcmp(&entry->client, client, sizeof *client) == 0)
            return entry;
        if (!entry->hash)
            break;
    }
    return NULL;
}
