/*
 * Drops the packets of banned and blocklisted sources. Functions that are not static are verified
 * once each, whatever the number of paths that reach them.
 */
#include "maps.bpf.h"
#include "parse.bpf.h"

#define NOT_BANNED (-1)
#define CLOCK_SLACK_NS 1000000000

__noinline int search_ranges4(uint32_t list, uint32_t address)
{
    void *ranges = element_at(&ranges4, list);
    const struct ips_xdp_range4 *range = ranges ? element_at(ranges, address >> 16) : NULL;

    if (!range)
        return false;
    uint32_t start = range->first, stop = range->last;
#pragma nounroll
    for (int step = 0; step < IPS_XDP_SEARCH_STEPS && start < stop; step++) {
        uint32_t middle = (start + stop) / 2;

        if (!(range = element_at(ranges, middle)))
            break;
        if (address < range->first)
            stop = middle;
        else if (address > range->last)
            start = middle + 1;
        else
            return true;
    }
    return false;
}

__noinline int search_ranges6(uint32_t list, uint64_t high, uint64_t low)
{
    void *ranges = element_at(&ranges6, list);
    const struct ips_xdp_range6 *range = ranges ? element_at(ranges, 0) : NULL;

    if (!range)
        return false;
    uint32_t start = range->first[0], stop = range->first[1];
#pragma nounroll
    for (int step = 0; step < IPS_XDP_SEARCH_STEPS && start < stop; step++) {
        uint32_t middle = (start + stop) / 2;

        if (!(range = element_at(ranges, middle)))
            break;
        if (high < range->first[0] || (high == range->first[0] && low < range->first[1]))
            stop = middle;
        else if (high > range->last[0] || (high == range->last[0] && low > range->last[1]))
            start = middle + 1;
        else
            return true;
    }
    return false;
}

static __always_inline bool is_listed(enum ips_xdp_list list, const struct packet *packet)
{
    uint64_t high = bpf_be64_to_cpu(packet->high), low = bpf_be64_to_cpu(packet->low);

    return is_ipv4(packet->high, packet->low) ? search_ranges4(list, low)
                                              : search_ranges6(list, high, low);
}

__noinline int jail_covers(uint32_t slot, uint32_t service)
{
    const struct ips_xdp_jail *jail = element_at(&jails, slot);
    uint16_t protocol = service >> 16, port = service;

    if (!jail)
        return false;
    if (jail->range_count == 0 || service == SERVICE_HIDDEN)
        return true;
#pragma nounroll
    for (uint64_t i = 0; i < IPS_JAIL_PORT_RANGES; i++) {
        const struct ips_xdp_ports *range = &jail->ranges[i];

        if (i >= jail->range_count)
            break;
        if (range->protocol == protocol && range->first <= port && port <= range->last)
            return true;
    }
    return false;
}

/*
 * The kernel's cheap clocks stop during a suspend, and CLOCK_BOOTTIME costs as much as the rest of
 * this program. So it is read once a tick, and for every packet only in a ban's last second.
 */
static __always_inline bool is_ahead(int64_t time_ns)
{
    struct ips_xdp_counters *cpu = element_at(&counters, 0);
    uint64_t jiffies = bpf_jiffies64();

    if (!cpu)
        return false;
    if (cpu->clock_jiffies != jiffies ||
        (time_ns > cpu->clock_ns && time_ns - cpu->clock_ns < CLOCK_SLACK_NS)) {
        cpu->clock_jiffies = jiffies;
        cpu->clock_ns = bpf_ktime_get_boot_ns();
    }
    return time_ns > cpu->clock_ns;
}

__noinline int ban_holds(uint64_t high, uint64_t low, uint32_t prefix, uint32_t jail,
                         uint32_t service)
{
    union {
        uint64_t halves[2];
        struct ips_xdp_ban_key fields;
    } key = {.halves = {high, low}};

    key.fields.prefix = prefix;
    key.fields.jail = jail;
    const struct ips_xdp_ban *ban = bpf_map_lookup_elem(&bans, &key);
    return ban && is_ahead(ban->expires_ns) && jail_covers(jail, service);
}

/* Tries the jails that the filter's cell points to. */
__noinline int jail_of_client(uint64_t high, uint64_t low, uint32_t prefix, uint32_t cell,
                              uint32_t service)
{
    const struct ips_xdp_index *index = element_at(&ban_index, 0);

#pragma nounroll
    for (uint32_t jail = 0; index && jail < IPS_MAX_JAILS; jail++) {
        if (jail >= index->jail_count)
            break;
        if (cell >> jail % 8 & 1 && ban_holds(high, low, prefix, jail, service))
            return jail;
    }
    return NOT_BANNED;
}

__noinline int jail_of_source(uint64_t high, uint64_t low, uint32_t service)
{
    const struct ips_xdp_index *index = element_at(&ban_index, 0);

    if (!index)
        return NOT_BANNED;
    bool ipv4 = is_ipv4(high, low);
    const struct ips_xdp_prefix *prefix = ipv4 ? index->prefixes[0] : index->prefixes[1];
    const uint32_t *count = ipv4 ? &index->prefix_counts[0] : &index->prefix_counts[1];
#pragma nounroll
    for (uint32_t i = 0; i < IPS_XDP_PREFIXES; i++, prefix++) {
        if (i >= *(volatile uint32_t *)count)
            break;
        if (!prefix->bans)
            continue;
        uint64_t client_high = high & prefix->mask[0], client_low = low & prefix->mask[1];
        uint32_t cell = ips_xdp_cell(&index->hash, client_high, client_low, prefix->length);
        const uint8_t *cells = element_at(&filter, cell / 8);

        if (!cells || !cells[cell % 8])
            continue;
        int jail =
            jail_of_client(client_high, client_low, prefix->length, cells[cell % 8], service);
        if (jail != NOT_BANNED)
            return jail;
    }
    return NOT_BANNED;
}

/* Without the later fragments of a jumbo frame, which only Linux 5.18 could be asked for. */
static __always_inline uint32_t linear_length(const struct xdp_md *context)
{
    return context->data_end - context->data;
}

__noinline int log_packet(struct xdp_md *context, uint32_t verdict, uint32_t jail,
                          uint32_t has_ethernet)
{
    struct ips_xdp_counters *cpu = element_at(&counters, 0);
    void *ring = element_at(&monitor_ring, 0);

    if (!cpu || !ring)
        return 0;
    cpu->monitor_seen++;
    struct ips_xdp_packet *record = bpf_ringbuf_reserve(ring, sizeof *record, 0);
    if (!record) {
        cpu->monitor_lost++;
        return 0;
    }
    record->time_ns = bpf_ktime_get_boot_ns();
    record->interface = context->ingress_ifindex;
    record->length = linear_length(context);
    record->jail = jail;
    record->verdict = verdict;
    record->has_ethernet = has_ethernet;

    const uint8_t *at = (void *)(long)context->data, *end = (void *)(long)context->data_end;
    uint64_t copied = 0;
#pragma nounroll
    for (; copied < IPS_XDP_SNAP_BYTES && at + copied + 1 <= end; copied++)
        record->bytes[copied] = at[copied];
    record->captured = copied;
    /* The reader comes by itself, and takes many at a time. */
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return 0;
}

static __always_inline int decide(struct xdp_md *context, bool has_ethernet)
{
    void *at = (void *)(long)context->data, *end = (void *)(long)context->data_end;
    enum ips_xdp_verdict verdict = IPS_XDP_PASSED;
    struct packet packet;
    int jail = NOT_BANNED;

    if (has_ethernet ? parse_ethernet(at, end, &packet) : parse_ip(at, end, &packet)) {
        jail = jail_of_source(packet.high, packet.low, packet.service);
        if (jail != NOT_BANNED)
            verdict = IPS_XDP_BANNED;
        else if (is_listed(IPS_XDP_BLOCKLIST, &packet))
            verdict = IPS_XDP_BLOCKLISTED;
        if (verdict != IPS_XDP_PASSED && is_listed(IPS_XDP_ALLOWLIST, &packet))
            verdict = IPS_XDP_ALLOWED;
    }

    const struct ips_xdp_monitor *wanted = element_at(&monitor, 0);
    if (wanted && wanted->verdicts >> verdict & 1)
        log_packet(context, verdict, jail, has_ethernet);

    bool passes = verdict == IPS_XDP_PASSED || verdict == IPS_XDP_ALLOWED;
    struct ips_xdp_counters *cpu = element_at(&counters, 0);
    if (cpu && passes) {
        cpu->passed++;
    } else if (cpu) {
        *(verdict == IPS_XDP_BANNED ? &cpu->banned : &cpu->blocklisted) += 1;
        cpu->dropped_bytes += linear_length(context);
    }
    return passes ? XDP_PASS : XDP_DROP;
}

SEC("xdp")
int ips_ethernet(struct xdp_md *context)
{
    return decide(context, true);
}

/* For tun, WireGuard and PPP, whose packets begin with the IP header. */
SEC("xdp")
int ips_bare_ip(struct xdp_md *context)
{
    return decide(context, false);
}
