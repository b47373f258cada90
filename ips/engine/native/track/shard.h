/*
 * One part of a tracker: clients and their windows, packed in an array that grows to a cap, and a
 * linear-probing index into it. Only the small index is sparse, so many clients fit the caches.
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
    uint32_t hash;    /* never 0 */
    uint32_t touched; /* the shard's `touches` at its last failure */
};

struct ips_shard_slot {
    uint32_t hash; /* 0 in a free slot */
    uint32_t number;
};

/* It starts zeroed. */
struct ips_shard {
    struct ips_shard_slot *index;
    char *entries; /* the first `used` are clients */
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

/* The last entry takes its place. */
void ips_shard_remove(const struct ips_shard_layout *layout, struct ips_shard *shard,
                      struct ips_shard_entry *entry);

static inline struct ips_window *ips_shard_window(struct ips_shard_entry *entry)
{
    return (struct ips_window *)(entry + 1);
}

static inline struct ips_shard_entry *ips_shard_entry(const struct ips_shard_layout *layout,
                                                      const struct ips_shard *shard,
                                                      uint32_t number)
{
    return (struct ips_shard_entry *)(shard->entries + (size_t)number * layout->entry_bytes);
}

static inline uint32_t ips_shard_home(const struct ips_shard *shard, uint32_t hash)
{
    return (uint64_t)hash * shard->slots >> 32;
}

static inline uint32_t ips_shard_after(const struct ips_shard *shard, uint32_t slot)
{
    return slot + 1 == shard->slots ? 0 : slot + 1;
}

/* From `slot` on, the first that has this hash or is free. */
static inline uint32_t ips_shard_probe(const struct ips_shard *shard, uint32_t slot, uint32_t hash)
{
    while (shard->index[slot].hash != hash && shard->index[slot].hash)
        slot = ips_shard_after(shard, slot);
    return slot;
}

/* Mostly the slot with this hash, if there is one. It takes no branch. */
static inline struct ips_shard_slot ips_shard_guess(const struct ips_shard *shard, uint32_t hash)
{
    uint32_t home = ips_shard_home(shard, hash);

    return shard->index[ips_shard_after(shard, home - (shard->index[home].hash == hash))];
}

static inline struct ips_shard_entry *ips_shard_find(const struct ips_shard_layout *layout,
                                                     const struct ips_shard *shard,
                                                     const struct ips_address *client,
                                                     uint32_t hash)
{
    for (uint32_t slot = ips_shard_home(shard, hash); shard->used;
         slot = ips_shard_after(shard, slot)) {
        slot = ips_shard_probe(shard, slot, hash);
        if (!shard->index[slot].hash)
            break;
        struct ips_shard_entry *entry = ips_shard_entry(layout, shard, shard->index[slot].number);

        if (memcmp(&entry->client, client, sizeof *client) == 0)
            return entry;
    }
    return NULL;
}
