#include "firewall/relay.h"

#include "clock.h"
#include "firewall/ban_list.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

struct relay {
    struct ips_firewall firewall;
    int socket, timeout_ms, error;
    struct ips_ban records[IPS_RELAY_RECORDS];
    int errors[IPS_RELAY_RECORDS];
};

struct server {
    struct ips_ban records[IPS_RELAY_RECORDS];
    struct ips_firewall_entry entries[IPS_RELAY_RECORDS];
    int errors[IPS_RELAY_RECORDS];
};

/* Neither end sends before its last message was answered, so a full socket is the peer's fault. */
static int send_message(int socket, const void *message, size_t bytes)
{
    return send(socket, message, bytes, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

/* On a clock that stops in a suspend, as root does. */
static int await_reply(const struct relay *relay)
{
    struct pollfd wanted = {relay->socket, POLLIN, 0};
    int64_t end_ms = ips_clock_read_ns(CLOCK_MONOTONIC) / IPS_NS_PER_MS + relay->timeout_ms;

    for (;;) {
        int64_t left_ms = end_ms - ips_clock_read_ns(CLOCK_MONOTONIC) / IPS_NS_PER_MS;
        int ready = poll(&wanted, 1, left_ms > 0 ? left_ms : 0);

        if (ready >= 0)
            return ready ? 0 : ETIMEDOUT;
        if (errno != EINTR)
            return errno;
    }
}

static int exchange(struct relay *relay, size_t records, size_t clients)
{
    int error = send_message(relay->socket, relay->records, records * sizeof *relay->records)
                    ?: await_reply(relay);

    if (error)
        return error;
    ssize_t bytes = recv(relay->socket, relay->errors, sizeof relay->errors, MSG_DONTWAIT);
    return bytes == (ssize_t)(clients * sizeof *relay->errors) ? 0 : EPIPE;
}

static size_t records_of(uint32_t ban_count)
{
    return ban_count ?: 1;
}

static void pack(const struct ips_firewall_entry *entry, struct ips_ban *records)
{
    *records = (struct ips_ban){.client = entry->client};
    for (uint32_t i = 0; i < entry->ban_count; i++) {
        records[i] = entry->bans[i];
        records[i].client = entry->client;
    }
    records->repeats = entry->ban_count;
}

static void update(struct ips_firewall *firewall, struct ips_firewall_entry *entries, size_t count)
{
    struct relay *relay = (struct relay *)firewall;

    for (size_t start = 0, stop = 0; start < count; start = stop) {
        size_t used = 0;

        while (stop < count && used + records_of(entries[stop].ban_count) <= IPS_RELAY_RECORDS) {
            pack(&entries[stop], relay->records + used);
            used += records_of(entries[stop++].ban_count);
        }
        if (stop == start) {
            entries[stop++].error = E2BIG;
            continue;
        }
        if (!relay->error)
            __atomic_store_n(&relay->error, exchange(relay, used, stop - start), __ATOMIC_RELAXED);
        for (size_t i = start; i < stop; i++)
            entries[i].error = relay->error ?: relay->errors[i - start];
    }
}

struct ips_firewall *ips_relay_new(int socket, int timeout_ms)
{
    struct relay *relay = calloc(1, sizeof *relay);

    if (!relay)
        return NULL;
    relay->firewall.update = update;
    relay->socket = socket;
    relay->timeout_ms = timeout_ms;
    return &relay->firewall;
}

void ips_relay_free(struct ips_firewall *relay)
{
    free(relay);
}

int ips_relay_error(struct ips_firewall *relay)
{
    return __atomic_load_n(&((struct relay *)relay)->error, __ATOMIC_RELAXED);
}

/* Returns the number of clients, or 0 if the request is malformed. */
static size_t unpack(struct server *server, size_t records)
{
    size_t clients = 0;

    for (size_t i = 0; i < records; i++)
        if (!ips_ban_sanitize(&server->records[i]))
            return 0;
    for (size_t at = 0; at < records; at += records_of(server->records[at].repeats)) {
        const struct ips_ban *first = &server->records[at];

        if (first->repeats > records - at)
            return 0;
        server->entries[clients++] =
            (struct ips_firewall_entry){first->client, first, first->repeats, 0};
    }
    return clients;
}

static int answer(struct server *server, int socket, struct ips_firewall *firewall, size_t bytes)
{
    if (bytes > sizeof server->records || bytes % sizeof *server->records)
        return EBADMSG;
    size_t clients = unpack(server, bytes / sizeof *server->records);
    if (!clients)
        return EBADMSG;
    firewall->update(firewall, server->entries, clients);
    for (size_t i = 0; i < clients; i++)
        server->errors[i] = server->entries[i].error;
    return send_message(socket, server->errors, clients * sizeof *server->errors);
}

int ips_relay_serve(int socket, struct ips_firewall *firewall)
{
    struct server *server = malloc(sizeof *server);
    int error = server ? 0 : ENOMEM;

    while (!error) {
        ssize_t bytes = recv(socket, server->records, sizeof server->records, MSG_TRUNC);

        if (bytes == 0)
            break;
        if (bytes > 0)
            error = answer(server, socket, firewall, bytes);
        else if (errno != EINTR)
            error = errno;
    }
    shutdown(socket, SHUT_RDWR);
    free(server);
    return error;
}
