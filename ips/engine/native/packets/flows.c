#include "packets/flows.h"

#include "clock.h"

#include <sys/mman.h>

/* After so long without a packet, a flow's slot is as good as free. */
static const int32_t idle_seconds[] = {[IPS_FLOW_TENTATIVE] = 60, [IPS_FLOW_CONNECTED] = 3600};

static size_t table_bytes(const struct ips_flows *flows)
{
    return flows->bucket_count * (sizeof *flows->buckets + IPS_FLOW_WAYS * sizeof *flows->slots);
}

bool ips_flows_init(struct ips_flows *flows, size_t capacity)
{
    flows->hash_key = ips_hash_random_key();
    flows->bucket_count = capacity > IPS_FLOW_WAYS ? capacity / IPS_FLOW_WAYS : 1;

    void *table =
        mmap(NULL, table_bytes(flows), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED)
        return false;
    madvise(table, table_bytes(flows), MADV_HUGEPAGE);
    flows->buckets = table;
    flows->slots = (struct ips_flow *)(flows->buckets + flows->bucket_count);
    return true;
}

void ips_flows_destroy(struct ips_flows *flows)
{
    if (flows->buckets)
        munmap(flows->buckets, table_bytes(flows));
}

static uint8_t sender_side(const struct ips_packet *packet)
{
    if (packet->direction != IPS_DIRECTION_UNKNOWN)
        return packet->direction == IPS_OUTBOUND;
    if (packet->source_port != packet->destination_port)
        return packet->source_port < packet->destination_port;
    return memcmp(&packet->source, &packet->destination, sizeof packet->source) < 0;
}

void ips_flows_locate(const struct ips_flows *flows, const struct ips_packet *packet,
                      struct ips_flow_place *place)
{
    struct ips_flow_key *key = &place->key;
    uint8_t side = place->side = sender_side(packet);

    key->addresses[side] = packet->source;
    key->addresses[!side] = packet->destination;
    key->ports[side] = packet->source_port;
    key->ports[!side] = packet->destination_port;
    key->protocol = packet->protocol;

    uint64_t hash = (uint64_t)key->protocol << 32 | (uint32_t)key->ports[0] << 16 | key->ports[1];
    hash = ips_hash_16(&flows->hash_key, &key->addresses[0], hash);
    hash = ips_hash_16(&flows->hash_key, &key->addresses[1], hash);
    place->bucket = (unsigned __int128)hash * flows->bucket_count >> 64;
    place->tag = hash | 1;
    ips_prefetch(&flows->buckets[place->bucket]);
}

const struct ips_flow *ips_flows_prefetch(const struct ips_flows *flows,
                                          const struct ips_flow_place *place)
{
    const struct ips_flow_bucket *bucket = &flows->buckets[place->bucket];

    for (size_t way = 0; way < IPS_FLOW_WAYS; way++) {
        if (bucket->tags[way] == place->tag || !bucket->tags[way]) {
            const struct ips_flow *slot = &flows->slots[place->bucket * IPS_FLOW_WAYS + way];

            ips_prefetch_range(slot, sizeof *slot);
            return slot;
        }
    }
    return NULL;
}

struct ips_flow *ips_flows_find(const struct ips_flows *flows, const struct ips_flow_place *place)
{
    const struct ips_flow_bucket *bucket = &flows->buckets[place->bucket];

    for (size_t way = 0; way < IPS_FLOW_WAYS; way++) {
        struct ips_flow *flow = &flows->slots[place->bucket * IPS_FLOW_WAYS + way];

        if (bucket->tags[way] == place->tag && !memcmp(&flow->key, &place->key, sizeof flow->key))
            return flow;
    }
    return NULL;
}

struct ips_flow *ips_flows_claim(struct ips_flows *flows, const struct ips_flow_place *place,
                                 int64_t now_ns, struct ips_counters *counters)
{
    struct ips_flow_bucket *bucket = &flows->buckets[place->bucket];
    uint32_t now_seconds = now_ns / IPS_NS_PER_SECOND;
    enum ips_flow_worth least = IPS_FLOW_CONNECTED;
    int32_t longest_idle = INT32_MIN;
    size_t chosen = 0;

    for (size_t way = 0; way < IPS_FLOW_WAYS && least != IPS_FLOW_FREE; way++) {
        enum ips_flow_worth worth = bucket->worth[way];
        int32_t idle = now_seconds - bucket->seen_seconds[way];

        if (worth > IPS_FLOW_CLOSED && idle > idle_seconds[worth])
            worth = IPS_FLOW_CLOSED;
        if (worth < least || (worth == least && idle > longest_idle)) {
            least = worth;
            longest_idle = idle;
            chosen = way;
        }
    }
    ips_count(counters, IPS_COUNT_FLOWS);
    if (least > IPS_FLOW_CLOSED)
        ips_count(counters, IPS_COUNT_FLOW_EVICTIONS);
    bucket->tags[chosen] = place->tag;
    return &flows->slots[place->bucket * IPS_FLOW_WAYS + chosen];
}

void ips_flows_touch(struct ips_flows *flows, const struct ips_flow *flow,
                     enum ips_flow_worth worth, int64_t now_ns)
{
    size_t slot = flow - flows->slots;
    struct ips_flow_bucket *bucket = &flows->buckets[slot / IPS_FLOW_WAYS];

    bucket->seen_seconds[slot % IPS_FLOW_WAYS] = now_ns / IPS_NS_PER_SECOND;
    bucket->worth[slot % IPS_FLOW_WAYS] = worth;
}
