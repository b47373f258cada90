#include "track/tracker.h"

#include "clock.h"
#include "hash.h"
#include "prefetch.h"
#include "track/evidence.h"
#include "track/served.h"
#include "track/shard.h"

#include <pthread.h>

#define SHARDS 32
#define NO_GUESS UINT32_MAX

struct locked_shard {
    _Alignas(128) pthread_mutex_t lock;
    struct ips_shard table;
    struct ips_evidence evidence;
};

struct ips_tracker {
    struct ips_shard_layout layout;
    struct ips_hash_key key;
    uint8_t ipv6_prefix;
    struct ips_served served;
    struct locked_shard shards[SHARDS];
};

struct ips_tracker *ips_tracker_new(const struct ips_tracker_limits *limits)
{
    struct ips_tracker *tracker = aligned_alloc(_Alignof(struct ips_tracker), sizeof *tracker);
    struct ips_window_shape shape = ips_window_shape_for(limits->maxretry, limits->findtime_ns);

    if (!tracker)
        return NULL;
    *tracker = (struct ips_tracker){
        .layout = ips_shard_layout_for(shape, limits->max_bytes / SHARDS),
        .key = ips_hash_random_key(),
        .ipv6_prefix = limits->ipv6_prefix,
    };
    for (int i = 0; i < SHARDS; i++)
        pthread_mutex_init(&tracker->shards[i].lock, NULL);
    return tracker;
}

void ips_tracker_free(struct ips_tracker *tracker)
{
    for (int i = 0; i < SHARDS; i++) {
        ips_shard_release(&tracker->shards[i].table);
        ips_evidence_release(&tracker->shards[i].evidence);
    }
    ips_served_release(&tracker->served);
    free(tracker);
}

bool ips_tracker_set_served(struct ips_tracker *tracker, const struct ips_ban *bans, size_t count,
                            uint16_t jail, int64_t start_ns)
{
    return ips_served_set(&tracker->served, bans, count, jail, start_ns);
}

struct ips_network ips_tracker_client(const struct ips_tracker *tracker,
                                      const struct ips_address *address)
{
    if (ips_address_is_ipv4(address))
        return (struct ips_network){*address, 128};
    return ips_network_of(address, tracker->ipv6_prefix);
}

struct ips_network ips_tracker_client_of_hit(const struct ips_tracker *tracker,
                                             const struct ips_hit *hit)
{
    struct ips_network client = ips_tracker_client(tracker, &hit->address);

    if (__builtin_expect(128 - hit->host_bits < client.prefix, false))
        return ips_network_of(&hit->address, 128 - hit->host_bits);
    return client;
}

/* Returns the client's shard, and gives its hash within that. */
static unsigned place(const struct ips_tracker *tracker, const struct ips_address *client,
                      uint32_t *hash)
{
    uint64_t whole = ips_hash_16(&tracker->key, client, 0);

    *hash = whole >> 32 | 1;
    return whole % SHARDS;
}

static void ban(struct ips_tracker *tracker, struct locked_shard *shard,
                const struct ips_tracker_item *item, struct ips_shard_entry *entry,
                const struct ips_tracker_outlet *outlet)
{
    struct ips_hit *hit = item->hit;
    int64_t expires_ns;
    struct ips_ban_request request = {
        .client = ips_tracker_client_of_hit(tracker, hit),
        .jail = outlet->jail,
        .since_ns = outlet->now_ns == IPS_NO_TIME ? hit->time_ns : outlet->now_ns,
        .record_ns = hit->time_ns,
        .failures = tracker->layout.shape.maxretry,
    };

    ips_evidence_gather(&shard->evidence, item->hash, ips_shard_window(entry)->spare, hit->line,
                        request.failures, &request);
    enum ips_ban_outcome outcome = ips_ban_batch_add(outlet->bans, &request, &expires_ns);
    hit->banned = outcome == IPS_BAN_ADDED;
    /* With no room for the ban the count stays, so that the next failure tries again. */
    if (outcome != IPS_BAN_NO_ROOM)
        ips_shard_remove(&tracker->layout, &shard->table, entry);
}

/* A failure that counted came after the client's last ban, and so does any later one. */
static bool follows_counted_failure(struct ips_shard_entry *entry, int64_t time_ns)
{
    return entry && ips_shard_window(entry)->failures &&
           ips_shard_window(entry)->stamps[0] <= time_ns;
}

static struct ips_shard_entry *find(const struct ips_shard_layout *layout,
                                    const struct ips_shard *table,
                                    const struct ips_tracker_item *item)
{
    if (item->guess < table->used) {
        struct ips_shard_entry *entry = ips_shard_entry(layout, table, item->guess);

        if (memcmp(&entry->client, &item->client, sizeof item->client) == 0)
            return entry;
    }
    return ips_shard_find(layout, table, &item->client, item->hash);
}

/* A client that returns after `findtime` starts afresh, whatever went by in between. */
static bool spares_evidence(const struct ips_window_shape *shape, const struct locked_shard *shard,
                            struct ips_shard_entry *entry, int64_t time_ns)
{
    const struct ips_window *window = ips_shard_window(entry);
    uint32_t failures_since = shard->table.touches - entry->touched;

    return ips_evidence_is_futile(&shard->evidence, window->spare, failures_since) &&
           (window->stamps[0] >= time_ns - shape->findtime_ns ||
            ips_window_live(shape, window, time_ns));
}

static void count_item(struct ips_tracker *tracker, struct locked_shard *shard,
                       struct ips_tracker_item *item, const struct ips_tracker_outlet *outlet)
{
    const struct ips_shard_layout *layout = &tracker->layout;
    const struct ips_hit *hit = item->hit;
    struct ips_shard_entry *entry = find(layout, &shard->table, item);

    if (!follows_counted_failure(entry, hit->time_ns)) {
        struct ips_network client = ips_tracker_client_of_hit(tracker, hit);

        if (ips_ban_batch_is_banned(outlet->bans, outlet->jail, &client, hit->time_ns) ||
            ips_served_covers(&tracker->served, &client, hit->time_ns))
            return;
    }
    if (!entry)
        entry = ips_shard_insert(layout, &shard->table, &item->client, item->hash, hit->time_ns);
    if (!entry)
        return;
    struct ips_window *window = ips_shard_window(entry);
    bool spared = spares_evidence(&layout->shape, shard, entry, hit->time_ns);

    entry->touched = ++shard->table.touches;
    /* However large the count, `maxretry` equal stamps and a group's worth more fill any window. */
    for (uint32_t i = 0; i < hit->count && i < 2 * layout->shape.maxretry; i++)
        if (ips_window_add(&layout->shape, window, hit->time_ns)) {
            ban(tracker, shard, item, entry, outlet);
            return;
        }
    item->counted = true;
    if (!spared)
        window->spare = ips_evidence_add(&shard->evidence, item->hash, window->spare, hit->line);
}

static void prefetch_entry(const struct ips_shard_layout *layout, const struct ips_shard *table,
                           struct ips_tracker_item *item)
{
    struct ips_shard_slot slot = ips_shard_guess(table, item->hash);
    const char *entry = (char *)ips_shard_entry(layout, table, slot.number);

    item->guess = slot.hash == item->hash ? slot.number : NO_GUESS;
    ips_prefetch(entry);
    ips_prefetch(entry + sizeof(struct ips_shard_entry) + sizeof(struct ips_window));
    ips_prefetch(entry + layout->entry_bytes - 1);
}

/* A client with no entry is looked up in the ban table. */
static void prefetch_bans(const struct ips_tracker *tracker, const struct ips_tracker_item *item,
                          struct ips_ban_batch *bans, bool record)
{
    if (item->guess == NO_GUESS) {
        struct ips_network client = ips_tracker_client_of_hit(tracker, item->hit);

        ips_ban_batch_prefetch(bans, &client, record);
    }
}

/* One lock for all of a batch's items in a shard: those whose turns are `first` to `end`. */
static void count_in_shard(struct ips_tracker *tracker, struct locked_shard *shard,
                           struct ips_tracker_item *items, size_t first, size_t end,
                           const struct ips_tracker_outlet *outlet)
{
    const struct ips_shard *table = &shard->table;

    pthread_mutex_lock(&shard->lock);
    for (size_t turn = first; table->used && turn < end; turn++)
        ips_prefetch(&table->index[ips_shard_home(table, items[items[turn].turn_of].hash)]);
    for (size_t turn = first; table->used && turn < end; turn++)
        prefetch_entry(&tracker->layout, table, &items[items[turn].turn_of]);
    for (int step = 0; step < 2 && ips_ban_batch_is_large(outlet->bans); step++)
        for (size_t turn = first; turn < end; turn++)
            prefetch_bans(tracker, &items[items[turn].turn_of], outlet->bans, step);
    for (size_t turn = first; turn < end; turn++)
        count_item(tracker, shard, &items[items[turn].turn_of], outlet);
    pthread_mutex_unlock(&shard->lock);
}

/* Gives the items their turns, shard by shard, and each shard the end of its turns. */
static void sort_by_shard(const struct ips_tracker *tracker, struct ips_tracker_item *items,
                          size_t count, uint32_t *ends)
{
    uint32_t sizes[SHARDS] = {0};

    for (struct ips_tracker_item *item = items; item < items + count; item++) {
        const struct ips_hit *hit = item->hit;

        if (ips_address_is_ipv4(&hit->address) && !hit->host_bits)
            item->client = hit->address;
        else
            item->client = ips_tracker_client_of_hit(tracker, hit).address;
        item->shard = place(tracker, &item->client, &item->hash);
        item->guess = NO_GUESS;
        item->counted = false;
        sizes[item->shard]++;
    }
    for (uint32_t shard = 0, start = 0; shard < SHARDS; start += sizes[shard++])
        ends[shard] = start;
    for (size_t i = 0; i < count; i++)
        items[ends[items[i].shard]++].turn_of = i;
}

void ips_tracker_count(struct ips_tracker *tracker, struct ips_tracker_item *items, size_t count,
                       const struct ips_tracker_outlet *outlet)
{
    uint32_t ends[SHARDS];

    sort_by_shard(tracker, items, count, ends);
    /* Starting anywhere keeps workers from queueing behind each other, shard after shard. */
    for (unsigned i = 0; count && i < SHARDS; i++) {
        unsigned shard = (items->shard + i) % SHARDS;
        uint32_t first = shard ? ends[shard - 1] : 0;

        if (first < ends[shard])
            count_in_shard(tracker, &tracker->shards[shard], items, first, ends[shard], outlet);
    }
}

static void absorb_entry(struct ips_tracker *tracker, const struct ips_tracker *old,
                         struct ips_shard_entry *from, int64_t now_ns)
{
    const struct ips_window *window = ips_shard_window(from);
    struct ips_address client = ips_tracker_client(tracker, &from->client).address;
    uint32_t hash;
    struct ips_shard *table = &tracker->shards[place(tracker, &client, &hash)].table;

    /* Nobody knows which part of a wider client failed. */
    if (!ips_address_is_ipv4(&client) && tracker->ipv6_prefix > old->ipv6_prefix)
        return;
    struct ips_shard_entry *entry = ips_shard_find(&tracker->layout, table, &client, hash);
    if (!entry)
        entry = ips_shard_insert(&tracker->layout, table, &client, hash, now_ns);
    for (uint32_t i = 0; entry && i < window->failures; i++)
        ips_window_add(&tracker->layout.shape, ips_shard_window(entry),
                       ips_window_stamp(&old->layout.shape, window, i));
}

void ips_tracker_absorb(struct ips_tracker *tracker, struct ips_tracker *old, int64_t now_ns)
{
    if (old->served.count)
        ips_served_set(&tracker->served, old->served.bans, old->served.count,
                       old->served.bans->jail, old->served.start_ns);
    for (int i = 0; i < SHARDS; i++) {
        struct ips_shard *table = &old->shards[i].table;

        tracker->shards[i].table.evictions += table->evictions;
        for (uint32_t number = 0; number < table->used; number++)
            absorb_entry(tracker, old, ips_shard_entry(&old->layout, table, number), now_ns);
    }
}

static void forget_client(struct ips_tracker *tracker, const struct ips_address *client)
{
    uint32_t hash;
    struct locked_shard *shard = &tracker->shards[place(tracker, client, &hash)];

    pthread_mutex_lock(&shard->lock);
    struct ips_shard_entry *entry = ips_shard_find(&tracker->layout, &shard->table, client, hash);
    if (entry)
        ips_shard_remove(&tracker->layout, &shard->table, entry);
    pthread_mutex_unlock(&shard->lock);
}

void ips_tracker_forget(struct ips_tracker *tracker, const struct ips_network *network)
{
    struct ips_network client = ips_tracker_client(tracker, &network->address);

    if (network->prefix >= client.prefix) {
        forget_client(tracker, &client.address);
        return;
    }
    for (struct locked_shard *shard = tracker->shards; shard < tracker->shards + SHARDS; shard++) {
        pthread_mutex_lock(&shard->lock);
        for (uint32_t i = shard->table.used; i-- > 0;) {
            struct ips_shard_entry *entry = ips_shard_entry(&tracker->layout, &shard->table, i);

            if (ips_network_contains(network, &entry->client))
                ips_shard_remove(&tracker->layout, &shard->table, entry);
        }
        pthread_mutex_unlock(&shard->lock);
    }
}

void ips_tracker_read_stats(struct ips_tracker *tracker, struct ips_tracker_stats *stats)
{
    *stats = (struct ips_tracker_stats){.capacity = (uint64_t)SHARDS *
                                                    ips_shard_capacity(tracker->layout.max_slots)};
    for (struct locked_shard *shard = tracker->shards; shard < tracker->shards + SHARDS; shard++) {
        pthread_mutex_lock(&shard->lock);
        stats->clients += shard->table.used;
        stats->evictions += shard->table.evictions;
        pthread_mutex_unlock(&shard->lock);
    }
}

static size_t rank_client(struct ips_tracked_client *top, size_t count, size_t limit,
                          struct ips_tracked_client client)
{
    size_t at = count;

    for (; at > 0 && top[at - 1].failures < client.failures; at--)
        if (at < limit)
            top[at] = top[at - 1];
    if (at < limit)
        top[at] = client;
    return count < limit ? count + 1 : count;
}

static size_t rank_entry(const struct ips_tracker *tracker, struct ips_shard_entry *entry,
                         int64_t now_ns, struct ips_tracked_client *top, size_t count, size_t limit)
{
    uint32_t live = ips_window_live(&tracker->layout.shape, ips_shard_window(entry), now_ns);
    struct ips_tracked_client client = {ips_tracker_client(tracker, &entry->client), live};

    return live ? rank_client(top, count, limit, client) : count;
}

static size_t rank_one(struct ips_tracker *tracker, const struct ips_address *client,
                       int64_t now_ns, struct ips_tracked_client *top, size_t limit)
{
    uint32_t hash;
    struct locked_shard *shard = &tracker->shards[place(tracker, client, &hash)];

    pthread_mutex_lock(&shard->lock);
    struct ips_shard_entry *entry = ips_shard_find(&tracker->layout, &shard->table, client, hash);
    size_t count = entry ? rank_entry(tracker, entry, now_ns, top, 0, limit) : 0;
    pthread_mutex_unlock(&shard->lock);
    return count;
}

size_t ips_tracker_top(struct ips_tracker *tracker, const struct ips_network *network,
                       int64_t now_ns, struct ips_tracked_client *top, size_t limit)
{
    size_t count = 0;

    if (network) {
        struct ips_network client = ips_tracker_client(tracker, &network->address);

        if (network->prefix >= client.prefix)
            return rank_one(tracker, &client.address, now_ns, top, limit);
    }
    for (struct locked_shard *shard = tracker->shards; shard < tracker->shards + SHARDS; shard++) {
        pthread_mutex_lock(&shard->lock);
        for (uint32_t i = 0; i < shard->table.used; i++) {
            struct ips_shard_entry *entry = ips_shard_entry(&tracker->layout, &shard->table, i);

            if (!network || ips_network_contains(network, &entry->client))
                count = rank_entry(tracker, entry, now_ns, top, count, limit);
        }
        pthread_mutex_unlock(&shard->lock);
    }
    return count;
}
