#include "track/shard.h"

#include <stdlib.h>

#define MIN_SLOTS 16
/* Making room walks the shard, so it makes a good deal at once: this share of the capacity. */
#define ROOM_SHARE 8
#define FAILURE_CLASSES 16
#define AGE_CLASSES 128
#define EXPIRED 0

struct ips_shard_layout ips_shard_layout_for(struct ips_window_shape shape, size_t max_bytes)
{
    size_t entry_bytes = sizeof(struct ips_shard_entry) + sizeof(struct ips_window) +
                         shape.stamp_count * sizeof(int64_t);
    size_t slots = max_bytes / entry_bytes;

    slots = slots < MIN_SLOTS ? MIN_SLOTS : slots > INT32_MAX ? INT32_MAX : slots;
    return (struct ips_shard_layout){shape, entry_bytes, slots};
}

uint32_t ips_shard_capacity(uint32_t slots)
{
    return slots - slots / 4;
}

void ips_shard_release(struct ips_shard *shard)
{
    free(shard->entries);
}

static struct ips_shard_entry *free_slot(const struct ips_shard_layout *layout,
                                         const struct ips_shard *shard, uint32_t hash)
{
    uint32_t slot = ips_shard_home(shard, hash);

    while (ips_shard_slot(layout, shard, slot)->hash)
        slot = ips_shard_after(shard, slot);
    return ips_shard_slot(layout, shard, slot);
}

/* Those with the lowest rank go first. */
static uint32_t rank_of(const struct ips_shard_layout *layout, const struct ips_shard *shard,
                        struct ips_shard_entry *entry, int64_t now_ns)
{
    uint32_t live = ips_window_live(&layout->shape, ips_shard_window(entry), now_ns);
    uint32_t age = shard->touches - entry->touched;

    if (!live)
        return EXPIRED;
    /* Exact for the few failures that most clients have, then by doubling. */
    uint32_t failures = live < 8 ? live : 36 - (uint32_t)__builtin_clz(live);
    /* Four classes to each doubling of the age. */
    uint32_t doublings = 29 - __builtin_clz(age | 4);
    uint32_t oldness = doublings * 4 + (age >> doublings);

    failures = failures < FAILURE_CLASSES ? failures : FAILURE_CLASSES - 1;
    return failures * AGE_CLASSES + (AGE_CLASSES - 1 - oldness);
}

/* All below `rank` go, and `quota` of those that have it. */
struct cut {
    uint32_t rank, quota;
};

static struct cut plan_cut(const struct ips_shard_layout *layout, const struct ips_shard *shard,
                           int64_t now_ns, uint32_t wanted)
{
    uint32_t ranked[FAILURE_CLASSES * AGE_CLASSES] = {0}, rank = EXPIRED;

    for (uint32_t slot = 0; slot < shard->slots; slot++) {
        struct ips_shard_entry *entry = ips_shard_slot(layout, shard, slot);

        if (entry->hash)
            ranked[rank_of(layout, shard, entry, now_ns)]++;
    }
    while (ranked[rank] < wanted)
        wanted -= ranked[rank++];
    return (struct cut){rank, rank == EXPIRED ? ranked[rank] : wanted};
}

/* Moves the clients that the cut leaves to a new table. */
static bool rebuild(const struct ips_shard_layout *layout, struct ips_shard *shard, uint32_t slots,
                    struct cut cut, int64_t now_ns)
{
    struct ips_shard old = *shard;
    uint32_t tied = 0, tied_total = 0;
    char *entries = calloc(slots, layout->entry_bytes);

    if (!entries)
        return false;
    for (uint32_t slot = 0; cut.rank != EXPIRED && slot < old.slots; slot++) {
        struct ips_shard_entry *entry = ips_shard_slot(layout, &old, slot);

        tied_total += entry->hash && rank_of(layout, &old, entry, now_ns) == cut.rank;
    }
    *shard = (struct ips_shard){entries, slots, 0, old.touches, old.evictions};
    for (uint32_t slot = 0; slot < old.slots; slot++) {
        struct ips_shard_entry *entry = ips_shard_slot(layout, &old, slot);
        uint32_t rank = entry->hash ? rank_of(layout, &old, entry, now_ns) : EXPIRED;
        bool evicted = rank < cut.rank;

        if (rank == EXPIRED)
            continue;
        /* Spread over the table: emptying one end of it would crowd the other. */
        if (rank == cut.rank && (tied += cut.quota) >= tied_total) {
            tied -= tied_total;
            evicted = true;
        }
        shard->evictions += evicted;
        shard->used += !evicted;
        if (!evicted)
            memcpy(free_slot(layout, shard, entry->hash), entry, layout->entry_bytes);
    }
    free(old.entries);
    return true;
}

static bool make_room(const struct ips_shard_layout *layout, struct ips_shard *shard,
                      int64_t now_ns)
{
    if (shard->slots == layout->max_slots) {
        struct cut cut = plan_cut(layout, shard, now_ns, shard->used / ROOM_SHARE);

        return rebuild(layout, shard, shard->slots, cut, now_ns);
    }
    /* Sized for the live clients alone, so that a long quiet run does not creep up to the cap. */
    uint64_t live = shard->used - plan_cut(layout, shard, now_ns, 0).quota;
    uint64_t slots = live * 3 < MIN_SLOTS ? MIN_SLOTS : live * 3;

    slots = slots < layout->max_slots ? slots : layout->max_slots;
    return rebuild(layout, shard, slots, (struct cut){.rank = EXPIRED}, now_ns);
}

struct ips_shard_entry *ips_shard_insert(const struct ips_shard_layout *layout,
                                         struct ips_shard *shard, const struct ips_address *client,
                                         uint32_t hash, int64_t now_ns)
{
    while (shard->used >= ips_shard_capacity(shard->slots))
        if (!make_room(layout, shard, now_ns)) {
            shard->evictions++;
            return NULL;
        }
    struct ips_shard_entry *entry = free_slot(layout, shard, hash);

    *entry = (struct ips_shard_entry){*client, hash, shard->touches};
    *ips_shard_window(entry) = (struct ips_window){0};
    shard->used++;
    return entry;
}

void ips_shard_remove(const struct ips_shard_layout *layout, struct ips_shard *shard,
                      struct ips_shard_entry *entry)
{
    uint32_t hole = (uint32_t)(((char *)entry - shard->entries) / layout->entry_bytes);

    for (uint32_t slot = ips_shard_after(shard, hole);; slot = ips_shard_after(shard, slot)) {
        struct ips_shard_entry *next = ips_shard_slot(layout, shard, slot);

        if (!next->hash)
            break;
        uint32_t home = ips_shard_home(shard, next->hash);
        bool stays = hole < slot ? hole < home && home <= slot : hole < home || home <= slot;
        if (!stays) {
            memcpy(entry, next, layout->entry_bytes);
            entry = next;
            hole = slot;
        }
    }
    entry->hash = 0;
    shard->used--;
}
