#include "packets/fragments.h"

#include "clock.h"
#include "hash.h"
#include "packets/pieces.h"

#define WAYS 8
#define DATAGRAMS 4096
#define DATAGRAM_MAX_BYTES 65535
/* As long as Linux waits. */
#define IPV4_PATIENCE_NS (30 * IPS_NS_PER_SECOND)
#define IPV6_PATIENCE_NS (60 * IPS_NS_PER_SECOND)

struct datagram_key {
    struct ips_address source, destination;
    uint32_t id;
    uint16_t protocol, direction;
};

struct datagram {
    struct datagram_key key;
    struct ips_pieces pieces; /* none: the slot is free */
    int64_t expires_ns;
    uint32_t length; /* 0 until the last fragment is in */
    uint8_t protocol;
    bool overlapped;
};

struct ips_fragments {
    struct ips_hash_key hash_key;
    struct ips_budget budget;
    struct ips_counters *counters;
    size_t eviction_hand;
    struct datagram datagrams[DATAGRAMS];
    uint8_t whole[DATAGRAM_MAX_BYTES];
};

struct ips_fragments *ips_fragments_new(size_t cap_bytes, struct ips_counters *counters)
{
    struct ips_fragments *fragments = calloc(1, sizeof *fragments);

    if (fragments) {
        fragments->hash_key = ips_hash_random_key();
        fragments->budget.cap_bytes = cap_bytes;
        fragments->counters = counters;
    }
    return fragments;
}

void ips_fragments_free(struct ips_fragments *fragments)
{
    for (size_t i = 0; fragments && i < DATAGRAMS; i++)
        ips_pieces_clear(&fragments->datagrams[i].pieces, &fragments->budget);
    free(fragments);
}

size_t ips_fragments_held_bytes(const struct ips_fragments *fragments)
{
    return fragments->budget.used_bytes;
}

static void evict(struct ips_fragments *fragments, struct datagram *datagram, int64_t now_ns)
{
    if (datagram->pieces.first && now_ns < datagram->expires_ns)
        ips_count(fragments->counters, IPS_COUNT_DATAGRAM_EVICTIONS);
    ips_pieces_clear(&datagram->pieces, &fragments->budget);
}

static struct datagram *datagram_of(struct ips_fragments *fragments,
                                    const struct ips_packet *packet)
{
    struct datagram_key key = {packet->source, packet->destination, packet->fragment_id,
                               packet->ipv6 ? 0 : packet->protocol, packet->direction};
    uint64_t hash = ips_hash_bytes(&fragments->hash_key, &key, sizeof key);
    struct datagram *ways = &fragments->datagrams[hash % (DATAGRAMS / WAYS) * WAYS], *chosen = ways;

    for (struct datagram *way = ways; way < ways + WAYS; way++) {
        if (way->pieces.first && packet->time_ns < way->expires_ns &&
            memcmp(&way->key, &key, sizeof key) == 0)
            return way;
        if (chosen->pieces.first && (!way->pieces.first || way->expires_ns < chosen->expires_ns))
            chosen = way;
    }
    evict(fragments, chosen, packet->time_ns);
    *chosen = (struct datagram){
        .key = key,
        .expires_ns = packet->time_ns + (packet->ipv6 ? IPV6_PATIENCE_NS : IPV4_PATIENCE_NS),
    };
    return chosen;
}

static bool is_complete(const struct datagram *datagram)
{
    uint32_t covered = 0;

    if (!datagram->length || datagram->pieces.bytes < datagram->length)
        return false;
    for (struct ips_piece *piece = datagram->pieces.first; piece && piece->start <= covered;
         piece = piece->next)
        if (piece->start + piece->length > covered)
            covered = piece->start + piece->length;
    return covered >= datagram->length;
}

static void assemble(struct ips_fragments *fragments, struct datagram *datagram,
                     struct ips_packet *packet)
{
    uint32_t covered = 0;

    for (struct ips_piece *piece = datagram->pieces.first; covered < datagram->length;
         piece = piece->next) {
        uint32_t end = piece->start + piece->length;

        if (end > covered) {
            memcpy(fragments->whole + covered, piece->bytes + (covered - piece->start),
                   end - covered);
            covered = end;
        }
    }
    packet->payload = fragments->whole;
    packet->length = datagram->length;
    packet->protocol = datagram->protocol;
    /* Linux drops a datagram whose fragments overlap. */
    packet->discarded = datagram->overlapped && packet->direction == IPS_INBOUND;
    ips_pieces_clear(&datagram->pieces, &fragments->budget);
}

bool ips_fragments_add(struct ips_fragments *fragments, struct ips_packet *packet)
{
    /* All but the last hold a multiple of 8 bytes, and Linux ignores what is beyond that. */
    uint32_t length = packet->more_fragments ? packet->length & ~7u : packet->length;
    uint32_t end = packet->fragment_offset + length;

    if (packet->missing)
        return false;
    if (!length || end > DATAGRAM_MAX_BYTES) {
        ips_count(fragments->counters, IPS_COUNT_MALFORMED);
        return false;
    }

    struct datagram *datagram = datagram_of(fragments, packet);
    switch (ips_pieces_add(&datagram->pieces, &fragments->budget, packet->fragment_offset,
                           packet->payload, length)) {
    case IPS_PIECE_NO_ROOM:
        evict(fragments, datagram, packet->time_ns);
        return false;
    case IPS_PIECE_OVERLAPS:
        datagram->overlapped = true;
        ips_count(fragments->counters, IPS_COUNT_OVERLAPS);
        /* fall through */
    case IPS_PIECE_ADDED:
        if (!packet->fragment_offset)
            datagram->protocol = packet->protocol;
        break;
    case IPS_PIECE_REDUNDANT:
        ips_count(fragments->counters, IPS_COUNT_OVERLAPS);
        break;
    }
    if (!packet->more_fragments && !datagram->length)
        datagram->length = end;
    if (is_complete(datagram)) {
        assemble(fragments, datagram, packet);
        return true;
    }
    while (ips_budget_is_exceeded(&fragments->budget))
        evict(fragments, &fragments->datagrams[fragments->eviction_hand++ % DATAGRAMS],
              packet->time_ns);
    return false;
}
