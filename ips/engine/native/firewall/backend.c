#include "firewall/backend.h"

#include "clock.h"

#include <errno.h>
#include <stdlib.h>

#define PREFETCH_DISTANCE 8

static void record(struct ips_backend *backend, const struct ips_ban *ban,
                   enum ips_change_kind kind)
{
    struct ips_ledger *ledger = &backend->ledger;
    size_t before = ledger->count;

    if (kind == IPS_CHANGE_REMOVE)
        ips_ledger_remove(ledger, ban);
    else
        ips_ledger_put(ledger, ban);
    if (ledger->count > before && backend->methods->added)
        backend->methods->added(backend, ban);
    if (ledger->count < before && backend->methods->removed)
        backend->methods->removed(backend, ban);
}

static void flush(struct ips_backend *backend)
{
    struct ips_change *changes = backend->changes;
    size_t count = backend->change_count;

    if (count == 0)
        return;
    if (changes[0].kind == IPS_CHANGE_REMOVE)
        backend->methods->remove(backend, changes, count);
    else
        backend->methods->put(backend, changes, count);
    for (size_t i = 0; i < count; i++) {
        if (changes[i].error)
            *changes[i].outcome = changes[i].error;
        else
            record(backend, &changes[i].ban, changes[i].kind);
    }
    backend->change_count = backend->pending_adds = 0;
}

static void queue(struct ips_backend *backend, const struct ips_ban *ban, enum ips_change_kind kind,
                  int *outcome)
{
    backend->changes[backend->change_count++] = (struct ips_change){*ban, kind, 0, outcome};
    backend->pending_adds += kind == IPS_CHANGE_ADD;
}

/* The ban table sweeps its own bans. This is for adopted ones that ended before it took them. */
static void purge(struct ips_backend *backend)
{
    struct ips_ledger *ledger = &backend->ledger;
    int64_t now_ns = ips_clock_now_ns();
    int ignored;

    if (now_ns < backend->next_purge_ns)
        return;
    flush(backend);
    for (size_t i = 0; i < ledger->slot_count; i++) {
        if (backend->change_count == IPS_BACKEND_BATCH)
            flush(backend);
        if (ledger->slots[i].expires_ns && ledger->slots[i].expires_ns <= now_ns)
            queue(backend, &ledger->slots[i], IPS_CHANGE_REMOVE, &ignored);
    }
    flush(backend);
    backend->next_purge_ns = now_ns + IPS_NS_PER_SECOND;
}

static bool is_full(const struct ips_backend *backend)
{
    return backend->ledger.count + backend->pending_adds >= backend->ledger.capacity;
}

static void queue_put(struct ips_backend *backend, struct ips_ban ban, int *outcome)
{
    if (backend->change_count == IPS_BACKEND_BATCH)
        flush(backend);
    if (ban.expires_ns < 1)
        ban.expires_ns = 1;

    const struct ips_ban *held = ips_ledger_find(&backend->ledger, &ban.client, ban.jail);
    if (held) {
        if (held->since_ns != ban.since_ns || held->expires_ns != ban.expires_ns)
            queue(backend, &ban, IPS_CHANGE_REPLACE, outcome);
        return;
    }
    if (is_full(backend))
        purge(backend);
    if (is_full(backend))
        *outcome = E2BIG;
    else
        queue(backend, &ban, IPS_CHANGE_ADD, outcome);
}

static bool entry_has(const struct ips_backend *backend, const struct ips_firewall_entry *entry,
                      uint16_t slot)
{
    for (uint32_t i = 0; i < entry->ban_count; i++)
        if (backend->slots[entry->bans[i].jail] == slot + 1)
            return true;
    return false;
}

static void remove_ended(struct ips_backend *backend, struct ips_firewall_entry *entries,
                         size_t count)
{
    struct ips_ledger *ledger = &backend->ledger;

    for (size_t i = 0; i < count; i++) {
        struct ips_firewall_entry *entry = &entries[i];

        if (i + PREFETCH_DISTANCE < count)
            __builtin_prefetch(ips_ledger_home(ledger, &entry[PREFETCH_DISTANCE].client));
        /* Not during the walk below, for a flush moves slots. */
        if (backend->change_count > IPS_BACKEND_BATCH - IPS_MAX_JAILS)
            flush(backend);
        entry->error = 0;
        IPS_LEDGER_FOR_RUN(slot, ledger, &entry->client)
        if (ips_ledger_is_of(slot, &entry->client) && !entry_has(backend, entry, slot->jail))
            queue(backend, slot, IPS_CHANGE_REMOVE, &entry->error);
    }
    flush(backend);
}

static void put_current(struct ips_backend *backend, struct ips_firewall_entry *entries,
                        size_t count)
{
    for (struct ips_firewall_entry *entry = entries; entry < entries + count; entry++) {
        if (entry + PREFETCH_DISTANCE < entries + count)
            __builtin_prefetch(ips_ledger_home(&backend->ledger, &entry[PREFETCH_DISTANCE].client));
        for (uint32_t i = 0; i < entry->ban_count; i++) {
            const struct ips_ban *wanted = &entry->bans[i];
            struct ips_ban ban = {
                .client = entry->client,
                .jail = backend->slots[wanted->jail] - 1,
                .since_ns = wanted->since_ns,
                .expires_ns = wanted->expires_ns,
            };

            if (backend->slots[wanted->jail])
                queue_put(backend, ban, &entry->error);
            else
                entry->error = EINVAL;
        }
    }
    flush(backend);
}

static struct ips_backend *lock(struct ips_firewall *firewall)
{
    struct ips_backend *backend = (struct ips_backend *)firewall;

    pthread_mutex_lock(&backend->lock);
    return backend;
}

static void unlock(struct ips_backend *backend)
{
    pthread_mutex_unlock(&backend->lock);
}

static void update(struct ips_firewall *firewall, struct ips_firewall_entry *entries, size_t count)
{
    struct ips_backend *backend = lock(firewall);

    remove_ended(backend, entries, count);
    put_current(backend, entries, count);
    unlock(backend);
}

bool ips_backend_init(struct ips_backend *backend, const struct ips_backend_methods *methods,
                      uint32_t capacity)
{
    backend->firewall.update = update;
    backend->methods = methods;
    pthread_mutex_init(&backend->lock, NULL);
    return ips_ledger_init(&backend->ledger, capacity);
}

void ips_backend_free(struct ips_firewall *firewall)
{
    struct ips_backend *backend = (struct ips_backend *)firewall;

    if (backend->methods->destroy)
        backend->methods->destroy(backend);
    ips_ledger_destroy(&backend->ledger);
    pthread_mutex_destroy(&backend->lock);
    free(backend);
}

void ips_backend_map_jail(struct ips_firewall *firewall, uint16_t id, uint16_t slot)
{
    struct ips_backend *backend = lock(firewall);

    backend->slots[id] = slot + 1;
    unlock(backend);
}

int ips_backend_adopt(struct ips_firewall *firewall, const struct ips_ban_list *list)
{
    struct ips_backend *backend = lock(firewall);
    size_t i = 0;

    for (; i < list->count && !is_full(backend); i++) {
        if (i + PREFETCH_DISTANCE < list->count)
            __builtin_prefetch(
                ips_ledger_home(&backend->ledger, &list->bans[i + PREFETCH_DISTANCE].client));
        record(backend, &list->bans[i], IPS_CHANGE_ADD);
    }
    if (list->count)
        purge(backend);
    backend->next_purge_ns = 0;
    unlock(backend);
    return i < list->count ? E2BIG : 0;
}

int ips_backend_insert(struct ips_firewall *firewall, const struct ips_ban_list *list)
{
    struct ips_backend *backend = lock(firewall);
    int error = 0;

    for (size_t i = 0; i < list->count; i++) {
        const struct ips_ban *ban = &list->bans[i];
        const struct ips_ban *held = ips_ledger_find(&backend->ledger, &ban->client, ban->jail);

        if (!held || held->expires_ns < ban->expires_ns)
            queue_put(backend, *ban, &error);
    }
    flush(backend);
    unlock(backend);
    return error;
}

int ips_backend_rewrite(struct ips_firewall *firewall)
{
    struct ips_backend *backend = lock(firewall);
    int error = 0;

    for (size_t i = 0; i < backend->ledger.slot_count; i++) {
        if (backend->change_count == IPS_BACKEND_BATCH)
            flush(backend);
        if (backend->ledger.slots[i].expires_ns)
            queue(backend, &backend->ledger.slots[i], IPS_CHANGE_ADD, &error);
    }
    flush(backend);
    unlock(backend);
    return error;
}

int ips_backend_export(struct ips_firewall *firewall, struct ips_ban_list *list)
{
    struct ips_backend *backend = lock(firewall);
    const struct ips_ledger *ledger = &backend->ledger;
    int error = 0;

    for (size_t i = 0; ledger->count && i < ledger->slot_count && !error; i++)
        if (ledger->slots[i].expires_ns && !ips_ban_list_append(list, &ledger->slots[i]))
            error = ENOMEM;
    unlock(backend);
    return error;
}

/* Takes no lock, so that `status` never waits for a long update. */
size_t ips_backend_count(struct ips_firewall *firewall)
{
    return __atomic_load_n(&((struct ips_backend *)firewall)->ledger.count, __ATOMIC_RELAXED);
}
