/*
 * Bans by client and by expiry. A record keeps its number for life, so that a listing can pause
 * between chunks; number 0 is "none". It takes no lock, and holds no memory while it is empty.
 */
#pragma once

#include "bans/ban.h"
#include "prefetch.h"

#define IPS_BAN_CHAINS_PER_RECORD 2 /* each step along a chain is a cache miss */

enum ips_ban_state {
    IPS_BAN_UNUSED,
    IPS_BAN_PENDING, /* decided, and not in the kernel yet */
    IPS_BAN_IN_FORCE,
    IPS_BAN_LEAVING, /* in force until the write that lifts it succeeds */
};

struct ips_ban_record {
    struct ips_ban ban;
    uint64_t sequence;
    uint32_t hash, next;
    uint32_t deadline; /* its place in the heap; 0 while it is pending */
    uint8_t state;
    bool in_write; /* pending, and part of the kernel write that is under way */
};

struct ips_ban_deadline {
    int64_t expires_ns;
    uint32_t record;
};

struct ips_ban_index {
    struct ips_ban_record *records;
    uint32_t *chains;
    struct ips_ban_deadline *heap; /* from 1, earliest first */
    uint32_t size, end, count, free_list, heap_count;
};

void ips_ban_index_clear(struct ips_ban_index *index);

/* Adds a pending record, or returns 0 when out of memory. Pointers to records do not survive. */
uint32_t ips_ban_index_add(struct ips_ban_index *index, const struct ips_ban *ban, uint32_t hash);
void ips_ban_index_remove(struct ips_ban_index *index, uint32_t number);

/* Files the record under its expiry, for the first time or anew. */
void ips_ban_index_schedule(struct ips_ban_index *index, uint32_t number);

static inline uint32_t *ips_ban_index_chain(const struct ips_ban_index *index, uint32_t hash)
{
    return &index->chains[hash & (index->size * IPS_BAN_CHAINS_PER_RECORD - 1)];
}

/* The client's next record, in any jail and state. Start with `after` 0. */
static inline uint32_t ips_ban_index_next(const struct ips_ban_index *index,
                                          const struct ips_network *client, uint32_t hash,
                                          uint32_t after)
{
    if (!index->count)
        return 0;
    uint32_t number = after ? index->records[after].next : *ips_ban_index_chain(index, hash);
    while (number && !ips_ban_same_client(&index->records[number].ban.client, client))
        number = index->records[number].next;
    return number;
}

/* Starts loading the head of the hash's chain or, once that has arrived, its first record. */
static inline void ips_ban_index_prefetch(const struct ips_ban_index *index, uint32_t hash,
                                          bool record)
{
    if (!index->count)
        return;
    const uint32_t *head = ips_ban_index_chain(index, hash);

    if (record) {
        ips_prefetch(&index->records[*head].ban);
        ips_prefetch(&index->records[*head].state);
    } else {
        ips_prefetch(head);
    }
}

static inline int64_t ips_ban_index_next_expiry_ns(const struct ips_ban_index *index)
{
    return index->heap_count ? index->heap[1].expires_ns : INT64_MAX;
}
