/* What an inspector counts. One thread writes, and any thread may read. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* python: begin */
enum ips_count {
    IPS_COUNT_PACKETS,
    IPS_COUNT_BYTES,
    IPS_COUNT_OFFLOADED_BYTES,
    IPS_COUNT_NOT_IP,
    IPS_COUNT_MALFORMED,
    IPS_COUNT_TRUNCATED,
    IPS_COUNT_BAD_CHECKSUMS,
    IPS_COUNT_FRAGMENTS,
    IPS_COUNT_DATAGRAM_EVICTIONS,
    IPS_COUNT_FLOWS,
    IPS_COUNT_FLOW_EVICTIONS,
    IPS_COUNT_STRAY_SEGMENTS,
    IPS_COUNT_MIDSTREAM_SEGMENTS,
    IPS_COUNT_OVERLAPS,
    IPS_COUNT_GAPS,
    IPS_COUNT_BUFFER_EVICTIONS,
    IPS_COUNT_OVERSIZED_HEADS,
    IPS_COUNT_MATCH_LIMITS,
    IPS_COUNT_RATE_EVICTIONS,
    IPS_COUNT_ALERTS,
    IPS_COUNT_ALERTS_LOST,
    IPS_COUNT_BUFFERED_BYTES, /* a level, unlike the others */
    IPS_COUNT_KINDS,
};
/* python: end */

struct ips_counters {
    _Atomic uint64_t values[IPS_COUNT_KINDS];
};

static inline void ips_count_add(struct ips_counters *counters, enum ips_count kind, uint64_t more)
{
    uint64_t value = atomic_load_explicit(&counters->values[kind], memory_order_relaxed);

    atomic_store_explicit(&counters->values[kind], value + more, memory_order_relaxed);
}

static inline void ips_count(struct ips_counters *counters, enum ips_count kind)
{
    ips_count_add(counters, kind, 1);
}
