/* Buckets chosen by network alone, so that one look finds its counts in every jail. */
#include "bans/tally.h"

#include "hash.h"

#include <pthread.h>

#define PARTS 32 /* each grows on its own, which keeps the pauses short */
#define WAYS 16

struct entry {
    struct ips_network network;
    uint16_t jail;
    uint32_t count; /* 0: unused */
    int64_t ends_ns;
};

struct bucket {
    struct entry entries[WAYS];
};

struct part {
    pthread_mutex_t lock;
    struct bucket *buckets;
    size_t size;
};

struct ips_tally {
    struct ips_hash_key key;
    size_t largest_part;
    struct part parts[PARTS];
};

struct ips_tally *ips_tally_new(size_t capacity)
{
    struct ips_tally *tally = calloc(1, sizeof *tally);

    if (!tally)
        return NULL;
    tally->key = ips_hash_random_key();
    for (tally->largest_part = 1; tally->largest_part * PARTS * WAYS < capacity;)
        tally->largest_part *= 2;
    for (int i = 0; i < PARTS; i++)
        pthread_mutex_init(&tally->parts[i].lock, NULL);
    return tally;
}

void ips_tally_free(struct ips_tally *tally)
{
    for (int i = 0; tally && i < PARTS; i++)
        free(tally->parts[i].buckets);
    free(tally);
}

static uint64_t hash_of(const struct ips_tally *tally, const struct ips_network *network)
{
    return ips_hash_16(&tally->key, &network->address, network->prefix);
}

static struct entry *entries_of(const struct part *part, uint64_t hash)
{
    return part->buckets[hash / PARTS & (part->size - 1)].entries;
}

static bool grow(const struct ips_tally *tally, struct part *part)
{
    size_t old_size = part->size, size = old_size ? old_size * 2 : 1;
    struct bucket *old = part->buckets;
    struct bucket *buckets = size <= tally->largest_part ? calloc(size, sizeof *buckets) : NULL;

    if (!buckets)
        return false;
    part->buckets = buckets;
    part->size = size;
    /* A new bucket draws on one old bucket only, so each entry can keep its way. */
    for (size_t i = 0; i < old_size; i++)
        for (int way = 0; way < WAYS; way++) {
            const struct entry *entry = &old[i].entries[way];

            if (entry->count)
                entries_of(part, hash_of(tally, &entry->network))[way] = *entry;
        }
    free(old);
    return true;
}

static struct entry *find(const struct part *part, uint64_t hash, const struct ips_network *network,
                          uint16_t jail)
{
    for (int way = 0; part->size && way < WAYS; way++) {
        struct entry *entry = &entries_of(part, hash)[way];

        if (entry->count && entry->jail == jail && ips_ban_same_client(&entry->network, network))
            return entry;
    }
    return NULL;
}

static struct entry *make_room(const struct ips_tally *tally, struct part *part, uint64_t hash)
{
    struct entry *oldest;

    do {
        oldest = NULL;
        for (int way = 0; part->size && way < WAYS; way++) {
            struct entry *entry = &entries_of(part, hash)[way];

            if (!entry->count)
                return entry;
            if (!oldest || entry->ends_ns < oldest->ends_ns)
                oldest = entry;
        }
    } while (grow(tally, part));
    return oldest;
}

static uint32_t update(struct ips_tally *tally, const struct ips_network *network, uint16_t jail,
                       bool relative, int64_t count, int64_t ends_ns)
{
    uint64_t hash = hash_of(tally, network);
    struct part *part = &tally->parts[hash % PARTS];

    pthread_mutex_lock(&part->lock);
    struct entry *entry = find(part, hash, network, jail);
    if (entry) {
        count += relative ? entry->count : 0;
        ends_ns = entry->ends_ns > ends_ns ? entry->ends_ns : ends_ns;
    } else if (count > 0) {
        entry = make_room(tally, part, hash);
    }
    if (entry)
        *entry = (struct entry){*network, jail, count, ends_ns};
    pthread_mutex_unlock(&part->lock);
    return entry ? count : 0;
}

uint32_t ips_tally_set(struct ips_tally *tally, const struct ips_network *network, uint16_t jail,
                       uint32_t count, int64_t ends_ns)
{
    return update(tally, network, jail, false, count, ends_ns);
}

uint32_t ips_tally_add(struct ips_tally *tally, const struct ips_network *network, uint16_t jail,
                       int change, int64_t ends_ns)
{
    return update(tally, network, jail, true, change, ends_ns);
}

struct ips_tally_sum ips_tally_read(struct ips_tally *tally, const struct ips_network *network,
                                    uint16_t jail, int64_t oldest_ns)
{
    uint64_t hash = hash_of(tally, network);
    struct part *part = &tally->parts[hash % PARTS];
    struct ips_tally_sum sum = {0};

    pthread_mutex_lock(&part->lock);
    for (int way = 0; part->size && way < WAYS; way++) {
        const struct entry *entry = &entries_of(part, hash)[way];

        if (entry->ends_ns >= oldest_ns && ips_ban_same_client(&entry->network, network)) {
            sum.in_all_jails += entry->count;
            sum.in_jail += entry->jail == jail ? entry->count : 0;
        }
    }
    pthread_mutex_unlock(&part->lock);
    return sum;
}

void ips_tally_clear_jail(struct ips_tally *tally, uint16_t jail)
{
    for (struct part *part = tally->parts; part < tally->parts + PARTS; part++) {
        pthread_mutex_lock(&part->lock);
        for (size_t i = 0; i < part->size; i++)
            for (int way = 0; way < WAYS; way++)
                if (part->buckets[i].entries[way].jail == jail)
                    part->buckets[i].entries[way].count = 0;
        pthread_mutex_unlock(&part->lock);
    }
}
