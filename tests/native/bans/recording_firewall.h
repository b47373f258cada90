/* A firewall that keeps what it is told, for clients 10.0.X.Y, and checks the caller's promises. */
#pragma once

#include "bans/ban_table.h"
#include "check.h"
#include "clock.h"

#include <errno.h>
#include <stdatomic.h>

#define CLIENTS 4096
#define JAILS 3

struct recording_firewall {
    struct ips_firewall base;
    int64_t expires_ns[CLIENTS][JAILS]; /* 0: no ban */
    bool refuses[CLIENTS];
    uint64_t updates, last_update[CLIENTS];
    atomic_bool busy;
};

static inline struct ips_network client_of(unsigned number)
{
    return (struct ips_network){
        ips_address_from_ipv4((uint8_t[]){10, 0, number >> 8, number & 0xff}), 128};
}

static inline unsigned number_of(const struct ips_network *client)
{
    return client->address.bytes[14] << 8 | client->address.bytes[15];
}

static void record_update(struct ips_firewall *base, struct ips_firewall_entry *entries,
                          size_t count)
{
    struct recording_firewall *firewall = (struct recording_firewall *)base;

    CHECK(!atomic_exchange_explicit(&firewall->busy, true, memory_order_relaxed));
    firewall->updates++;
    for (struct ips_firewall_entry *entry = entries; entry < entries + count; entry++) {
        unsigned number = number_of(&entry->client);

        if (entry->client.prefix != 128)
            continue;
        CHECK(firewall->last_update[number] != firewall->updates);
        firewall->last_update[number] = firewall->updates;
        if ((entry->error = firewall->refuses[number] ? E2BIG : 0))
            continue;
        memset(firewall->expires_ns[number], 0, sizeof firewall->expires_ns[number]);
        for (const struct ips_ban *ban = entry->bans; ban < entry->bans + entry->ban_count; ban++) {
            CHECK(ips_ban_same_client(&ban->client, &entry->client));
            CHECK(!firewall->expires_ns[number][ban->jail]);
            firewall->expires_ns[number][ban->jail] = ban->expires_ns;
        }
    }
    atomic_store_explicit(&firewall->busy, false, memory_order_relaxed);
}

static inline struct recording_firewall *recording_firewall_new(void)
{
    struct recording_firewall *firewall = calloc(1, sizeof *firewall);

    CHECK(firewall);
    firewall->base.update = record_update;
    return firewall;
}

/* Each ban's expiry by client and jail. No ban may be listed twice. */
static inline void list_all(struct ips_ban_table *table, int64_t expires_ns[CLIENTS][JAILS])
{
    struct ips_ban_listing listing = {.jail = IPS_BAN_ANY_JAIL, .ends_after_ns = INT64_MIN};
    struct ips_ban bans[7];

    memset(expires_ns, 0, sizeof(int64_t[CLIENTS][JAILS]));
    for (size_t count; (count = ips_ban_table_list(table, &listing, bans, 7));)
        for (const struct ips_ban *ban = bans; ban < bans + count; ban++) {
            CHECK(!expires_ns[number_of(&ban->client)][ban->jail]);
            expires_ns[number_of(&ban->client)][ban->jail] = ban->expires_ns;
        }
}

/* Plays the waiting events, which must alternate between ban and end for each client and jail. */
static inline void play_events(struct ips_ban_table *table, int64_t expires_ns[CLIENTS][JAILS])
{
    struct ips_ban_events taken;

    ips_ban_table_take_events(table, &taken);
    CHECK(!taken.shed);
    for (size_t i = 0; i < taken.count; i++) {
        const struct ips_ban *ban = &taken.events[i].ban;
        int64_t *known = &expires_ns[number_of(&ban->client)][ban->jail];
        bool begins = taken.events[i].kind == IPS_EVENT_BANNED;

        CHECK(*known == (begins ? 0 : ban->expires_ns));
        *known = begins ? ban->expires_ns : 0;
    }
    ips_ban_events_release(&taken);
}
