#include "packets/rates.h"

#include "hash.h"

#include <pthread.h>

#define WAYS 8
#define BUCKETS 16384
#define LOCKS 64

struct rate {
    struct ips_address address;
    uint64_t topic;
    int64_t ends_ns;
    uint32_t count; /* 0 in a free slot */
};

struct ips_rates {
    struct ips_hash_key hash_key;
    pthread_mutex_t locks[LOCKS];
    struct rate buckets[BUCKETS][WAYS];
};

struct ips_rates *ips_rates_new(void)
{
    struct ips_rates *rates = calloc(1, sizeof *rates);

    if (!rates)
        return NULL;
    rates->hash_key = ips_hash_random_key();
    for (size_t i = 0; i < LOCKS; i++)
        pthread_mutex_init(&rates->locks[i], NULL);
    return rates;
}

void ips_rates_free(struct ips_rates *rates)
{
    free(rates);
}

/* The key's slot, or else the one with the lowest count. */
static struct rate *slot_for(struct rate *ways, const struct ips_address *address, uint64_t topic,
                             int64_t now_ns, struct ips_counters *counters)
{
    struct rate *lowest = ways;

    for (struct rate *rate = ways; rate < ways + WAYS; rate++) {
        if (now_ns > rate->ends_ns)
            rate->count = 0;
        if (rate->count && rate->topic == topic &&
            memcmp(&rate->address, address, sizeof *address) == 0)
            return rate;
        if (rate->count < lowest->count ||
            (rate->count == lowest->count && rate->ends_ns < lowest->ends_ns))
            lowest = rate;
    }
    if (lowest->count)
        ips_count(counters, IPS_COUNT_RATE_EVICTIONS);
    *lowest = (struct rate){.address = *address, .topic = topic};
    return lowest;
}

uint32_t ips_rates_count(struct ips_rates *rates, const struct ips_address *address, uint64_t topic,
                         int64_t now_ns, int64_t period_ns, struct ips_counters *counters)
{
    size_t bucket = ips_hash_16(&rates->hash_key, address, topic) % BUCKETS;

    pthread_mutex_lock(&rates->locks[bucket % LOCKS]);
    struct rate *rate = slot_for(rates->buckets[bucket], address, topic, now_ns, counters);
    if (!rate->count && __builtin_add_overflow(now_ns, period_ns, &rate->ends_ns))
        rate->ends_ns = INT64_MAX;
    rate->count += rate->count < UINT32_MAX;
    uint32_t count = rate->count;
    pthread_mutex_unlock(&rates->locks[bucket % LOCKS]);
    return count;
}
