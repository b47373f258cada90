#include "track/connections.h"

#include "clock.h"
#include "hash.h"

#include <pthread.h>

#define SETS 16384
#define WAYS 8
/* Longer than a server waits for a login, and short enough that a pid rarely comes round again. */
#define LIFETIME_SECONDS 600

enum state {
    UNKNOWN,
    COUNTED,
    COUNTED_AHEAD, /* its next failure has been counted */
    STATES = 4,
};

struct connection {
    uint32_t tag_and_state;
    uint32_t seconds;
};

struct ips_connections {
    pthread_mutex_t lock;
    struct ips_hash_key key;
    struct connection sets[SETS][WAYS]; /* each with its latest first */
};

struct ips_connections *ips_connections_new(void)
{
    struct ips_connections *connections = calloc(1, sizeof *connections);

    if (connections) {
        pthread_mutex_init(&connections->lock, NULL);
        connections->key = ips_hash_random_key();
    }
    return connections;
}

void ips_connections_free(struct ips_connections *connections)
{
    free(connections);
}

static enum state step(enum state state, struct ips_hit *hit)
{
    switch (hit->role) {
    case IPS_ROLE_FIRST:
        return COUNTED_AHEAD;
    case IPS_ROLE_ONCE:
        hit->count = state == UNKNOWN ? hit->count : 0;
        return state == UNKNOWN ? COUNTED : state;
    case IPS_ROLE_LAST:
        hit->count = state == UNKNOWN ? hit->count : 0;
        return UNKNOWN;
    default:
        hit->count -= state == COUNTED_AHEAD && hit->count;
        return COUNTED;
    }
}

static void apply(struct ips_connections *connections, struct ips_hit *hit)
{
    uint64_t hash = ips_hash_16(&connections->key, &hit->address, hit->connection);
    struct connection *set = connections->sets[hash % SETS];
    uint32_t tag = (uint32_t)(hash >> 32) / STATES * STATES;
    uint32_t seconds = hit->time_ns / IPS_NS_PER_SECOND;
    int way = 0;

    while (way < WAYS - 1 && set[way].tag_and_state / STATES * STATES != tag)
        way++;
    bool known = set[way].tag_and_state / STATES * STATES == tag &&
                 seconds - set[way].seconds + LIFETIME_SECONDS <= 2 * LIFETIME_SECONDS;
    enum state state = step(known ? set[way].tag_and_state % STATES : UNKNOWN, hit);

    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = (struct connection){tag | state, seconds};
}

void ips_connections_apply(struct ips_connections *connections, struct ips_hits *hits,
                           uint16_t jail)
{
    pthread_mutex_lock(&connections->lock);
    for (size_t i = 0; i < hits->list.count; i++) {
        struct ips_hit *hit = &hits->list.items[i];

        if (hit->jail == jail && hit->role != IPS_ROLE_UNCONNECTED)
            apply(connections, hit);
    }
    pthread_mutex_unlock(&connections->lock);
}
