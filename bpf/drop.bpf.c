/*
 * Drops the packets of banned and blocklisted sources.
 *
 * Where returns are guarded against speculation, a call costs as much as all the work for an
 * innocent packet, so the usual paths are inlined. The rare ones are global functions, which the
 * verifier checks once each, however many paths reach them.
 */
#include "bans.bpf.h"
#include "lists.bpf.h"

/* Of a split jumbo frame, only the first part: the helper that knows more needs Linux 5.18. */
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
        jail = jail_of(&packet);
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

    if (verdict == IPS_XDP_PASSED || verdict == IPS_XDP_ALLOWED)
        return XDP_PASS;
    struct ips_xdp_counters *cpu = element_at(&counters, 0);
    if (cpu) {
        *(verdict == IPS_XDP_BANNED ? &cpu->banned : &cpu->blocklisted) += 1;
        cpu->dropped_bytes += linear_length(context);
    }
    return XDP_DROP;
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
