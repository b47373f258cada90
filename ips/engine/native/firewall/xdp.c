#include "firewall/xdp.h"

#include "clock.h"
#include "firewall/ranges.h"

#include <bpf/bpf.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The kernel refills its cache of map elements in the background, and a burst can outrun that. */
#define ALLOCATION_TRIES 100

struct records {
    struct ips_xdp_ban_key keys[IPS_BACKEND_BATCH];
    struct ips_xdp_ban values[IPS_BACKEND_BATCH];
};

struct xdp {
    struct ips_backend backend;
    int bans_fd;
    int64_t clock_offset_ns;
    struct ips_xdp_index *index;
    uint8_t *filter;
    struct ips_xdp_prefix *prefixes[2][IPS_XDP_PREFIXES]; /* by length, into the index */
    struct records records;
};

static void *map_shared(int fd, size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static int64_t shift_expiry(int64_t expires_ns, int64_t by_ns)
{
    int64_t shifted_ns;

    if (expires_ns == IPS_FOREVER || __builtin_add_overflow(expires_ns, by_ns, &shifted_ns))
        return IPS_FOREVER;
    return shifted_ns < 1 ? 1 : shifted_ns;
}

static void encode(struct xdp *xdp, const struct ips_change *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct ips_ban *ban = &changes[i].ban;
        struct ips_xdp_ban_key *key = &xdp->records.keys[i];

        memcpy(key->address, &ban->client.address, sizeof key->address);
        key->prefix = ban->client.prefix;
        key->jail = ban->jail;
        xdp->records.values[i].since_ns = ban->since_ns - xdp->clock_offset_ns;
        xdp->records.values[i].expires_ns = shift_expiry(ban->expires_ns, -xdp->clock_offset_ns);
    }
}

/*
 * A batch stops at its first failure, and says how far it came. If it fails before it starts, it
 * leaves that number alone.
 */
static size_t progress(uint32_t reported, size_t asked)
{
    return reported < asked ? reported : 0;
}

static void put(struct ips_backend *backend, struct ips_change *changes, size_t count)
{
    struct xdp *xdp = (struct xdp *)backend;
    struct records *records = &xdp->records;
    int tries = 0;

    encode(xdp, changes, count);
    for (size_t at = 0; at < count;) {
        uint32_t done = count - at;
        int error = -bpf_map_update_batch(xdp->bans_fd, records->keys + at, records->values + at,
                                          &done, NULL);

        if (!error)
            break;
        done = progress(done, count - at);
        at += done;
        tries = done ? 1 : tries + 1;
        if (error == ENOMEM && tries < ALLOCATION_TRIES)
            sched_yield();
        else
            changes[at++].error = error;
    }
}

static void remove_bans(struct ips_backend *backend, struct ips_change *changes, size_t count)
{
    struct xdp *xdp = (struct xdp *)backend;

    encode(xdp, changes, count);
    for (size_t at = 0; at < count;) {
        uint32_t done = count - at;
        int error = -bpf_map_delete_batch(xdp->bans_fd, xdp->records.keys + at, &done, NULL);

        if (!error)
            break;
        at += progress(done, count - at);
        changes[at++].error = error == ENOENT ? 0 : error;
    }
}

static struct ips_xdp_prefix *prefix_of(struct xdp *xdp, const struct ips_network *client)
{
    bool ipv6 = !ips_address_is_ipv4(&client->address);
    struct ips_xdp_prefix **known = &xdp->prefixes[ipv6][client->prefix];

    if (!*known) {
        uint32_t *count = &xdp->index->prefix_counts[ipv6];
        struct ips_address ones;

        memset(&ones, 0xff, sizeof ones);
        struct ips_network mask = ips_network_of(&ones, client->prefix);
        *known = &xdp->index->prefixes[ipv6][*count];
        memcpy((*known)->mask, &mask.address, sizeof mask.address);
        (*known)->length = client->prefix;
        /* The program reads no prefix beyond the count. */
        __atomic_store_n(count, *count + 1, __ATOMIC_RELEASE);
    }
    return *known;
}

static void added(struct ips_backend *backend, const struct ips_ban *ban)
{
    struct xdp *xdp = (struct xdp *)backend;

    xdp->filter[ips_ledger_cell(&backend->ledger, &ban->client)] |= 1 << ban->jail % 8;
    prefix_of(xdp, &ban->client)->bans++;
    if (ban->jail >= xdp->index->jail_count)
        xdp->index->jail_count = ban->jail + 1;
}

static void removed(struct ips_backend *backend, const struct ips_ban *ban)
{
    struct xdp *xdp = (struct xdp *)backend;
    const struct ips_ledger *ledger = &backend->ledger;
    uint32_t cell = ips_ledger_cell(ledger, &ban->client);
    uint8_t remaining = 0;

    IPS_LEDGER_FOR_RUN(slot, ledger, &ban->client)
    if (ips_ledger_cell(ledger, &slot->client) == cell)
        remaining |= 1 << slot->jail % 8;
    xdp->filter[cell] = remaining;
    prefix_of(xdp, &ban->client)->bans--;
}

static void destroy(struct ips_backend *backend)
{
    struct xdp *xdp = (struct xdp *)backend;

    if (xdp->index)
        munmap(xdp->index, sizeof *xdp->index);
    if (xdp->filter)
        munmap(xdp->filter, backend->ledger.hash.cells);
    if (xdp->bans_fd >= 0)
        close(xdp->bans_fd);
}

uint32_t ips_xdp_filter_entries(uint32_t capacity)
{
    return ips_ledger_cells(capacity) / sizeof(uint64_t);
}

struct ips_firewall *ips_xdp_new(int bans_fd, int index_fd, int filter_fd, uint32_t capacity,
                                 int64_t clock_offset_ns)
{
    static const struct ips_backend_methods methods = {put, remove_bans, added, removed, destroy};
    struct xdp *xdp = calloc(1, sizeof *xdp);

    if (!xdp)
        return NULL;
    xdp->clock_offset_ns = clock_offset_ns;
    xdp->bans_fd = fcntl(bans_fd, F_DUPFD_CLOEXEC, 0);
    if (!ips_backend_init(&xdp->backend, &methods, capacity) || xdp->bans_fd < 0 ||
        !(xdp->index = map_shared(index_fd, sizeof *xdp->index)) ||
        !(xdp->filter = map_shared(filter_fd, xdp->backend.ledger.hash.cells))) {
        int error = errno;

        ips_backend_free(&xdp->backend.firewall);
        errno = error;
        return NULL;
    }
    xdp->index->hash = xdp->backend.ledger.hash;
    return &xdp->backend.firewall;
}

static int decode(const struct records *records, uint32_t count, int64_t clock_offset_ns,
                  struct ips_ban_list *list)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct ips_xdp_ban_key *key = &records->keys[i];
        struct ips_ban ban = {
            .client.prefix = key->prefix,
            .jail = key->jail,
            .since_ns = records->values[i].since_ns + clock_offset_ns,
            .expires_ns = shift_expiry(records->values[i].expires_ns, clock_offset_ns),
        };

        if (key->prefix > 128 || key->jail >= IPS_MAX_JAILS)
            return -EBADMSG;
        memcpy(&ban.client.address, key->address, sizeof key->address);
        if (!ips_ban_list_append(list, &ban))
            return -ENOMEM;
    }
    return 0;
}

int ips_xdp_read_bans(int bans_fd, int64_t clock_offset_ns, struct ips_ban_list *list)
{
    struct records *records = malloc(sizeof *records);
    int error = records ? 0 : -ENOMEM;
    uint32_t position;

    for (bool first = true, more = true; more && !error; first = false) {
        uint32_t count = IPS_BACKEND_BATCH;

        error = bpf_map_lookup_batch(bans_fd, first ? NULL : &position, &position, records->keys,
                                     records->values, &count, NULL);
        more = error != -ENOENT;
        if (!error || !more)
            error = decode(records, count, clock_offset_ns, list);
    }
    free(records);
    return error;
}

static void fill_ranges4(struct ips_xdp_range4 *head, const uint8_t *packed, size_t count)
{
    struct ips_xdp_range4 *ranges = head + IPS_XDP_RANGES4_HEAD;
    uint32_t start = 0, stop = 0;

    memcpy(ranges, packed, count * sizeof *ranges);
    for (size_t i = 0; i < count; i++)
        ranges[i] = (struct ips_xdp_range4){be32toh(ranges[i].first), be32toh(ranges[i].last)};
    for (uint32_t block = 0; block < IPS_XDP_RANGES4_HEAD; block++) {
        while (start < count && ranges[start].last >> 16 < block)
            start++;
        while (stop < count && ranges[stop].first >> 16 <= block)
            stop++;
        head[block].first = IPS_XDP_RANGES4_HEAD + start;
        head[block].last = IPS_XDP_RANGES4_HEAD + stop;
    }
}

static void fill_ranges6(struct ips_xdp_range6 *head, const uint8_t *packed, size_t count)
{
    uint64_t *words = (uint64_t *)(head + 1);

    *head = (struct ips_xdp_range6){.first = {1, 1 + count}};
    memcpy(words, packed, count * sizeof *head);
    for (size_t i = 0; i < 4 * count; i++)
        words[i] = be64toh(words[i]);
}

int ips_xdp_ranges_map(const uint8_t *ranges, size_t count, bool ipv6)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_INNER_MAP | BPF_F_MMAPABLE);
    size_t range_bytes = 2 * ips_ranges_address_bytes(ipv6);
    size_t entries = count + (ipv6 ? 1 : IPS_XDP_RANGES4_HEAD);

    if (count >> IPS_XDP_SEARCH_STEPS)
        return -E2BIG;
    int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "ips_ranges", sizeof(uint32_t), range_bytes,
                            entries, &options);
    if (fd < 0)
        return fd;
    void *elements = map_shared(fd, entries * range_bytes);
    if (!elements) {
        int error = errno;

        close(fd);
        return -error;
    }
    if (ipv6)
        fill_ranges6(elements, ranges, count);
    else
        fill_ranges4(elements, ranges, count);
    munmap(elements, entries * range_bytes);
    return fd;
}
