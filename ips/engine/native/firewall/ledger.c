#include "firewall/ledger.h"

#include "hash.h"

uint32_t ips_ledger_cells(uint32_t capacity)
{
    return (capacity / 2 + 64) * 8;
}

bool ips_ledger_init(struct ips_ledger *ledger, uint32_t capacity)
{
    struct ips_hash_key key = ips_hash_random_key();
    uint32_t cells = ips_ledger_cells(capacity);

    *ledger = (struct ips_ledger){
        .hash = {.keys = {key.words[0], key.words[1]}, .cells = cells},
        .slot_count = cells / IPS_LEDGER_CELLS_PER_SLOT + 1,
        .capacity = capacity,
    };
    ledger->slots = calloc(ledger->slot_count, sizeof *ledger->slots);
    return ledger->slots;
}

void ips_ledger_destroy(struct ips_ledger *ledger)
{
    free(ledger->slots);
}

/* Other threads read it, for status. */
static void set_count(struct ips_ledger *ledger, size_t count)
{
    __atomic_store_n(&ledger->count, count, __ATOMIC_RELAXED);
}

/* The ban's slot, or the free one that ends its run. */
static struct ips_ban *slot_for(const struct ips_ledger *ledger, const struct ips_network *client,
                                uint16_t jail)
{
    struct ips_ban *slot = ips_ledger_home(ledger, client);

    while (slot->expires_ns && !(slot->jail == jail && ips_ledger_is_of(slot, client)))
        slot = ips_ledger_next(ledger, slot);
    return slot;
}

struct ips_ban *ips_ledger_find(const struct ips_ledger *ledger, const struct ips_network *client,
                                uint16_t jail)
{
    struct ips_ban *slot = slot_for(ledger, client, jail);

    return slot->expires_ns ? slot : NULL;
}

void ips_ledger_put(struct ips_ledger *ledger, const struct ips_ban *ban)
{
    struct ips_ban *slot = slot_for(ledger, &ban->client, ban->jail);

    if (!slot->expires_ns)
        set_count(ledger, ledger->count + 1);
    *slot = *ban;
}

static size_t distance(const struct ips_ledger *ledger, const struct ips_ban *from,
                       const struct ips_ban *to)
{
    return to >= from ? (size_t)(to - from) : ledger->slot_count - (from - to);
}

void ips_ledger_remove(struct ips_ledger *ledger, const struct ips_ban *ban)
{
    struct ips_ban *hole = ips_ledger_find(ledger, &ban->client, ban->jail);

    if (!hole)
        return;
    for (struct ips_ban *slot = ips_ledger_next(ledger, hole); slot->expires_ns;
         slot = ips_ledger_next(ledger, slot)) {
        if (distance(ledger, ips_ledger_home(ledger, &slot->client), slot) >=
            distance(ledger, hole, slot)) {
            *hole = *slot;
            hole = slot;
        }
    }
    hole->expires_ns = 0;
    set_count(ledger, ledger->count - 1);
}
