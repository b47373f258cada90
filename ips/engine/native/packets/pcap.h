/* Reads pcap and pcapng, in either byte order, from whatever part of the file the caller has. */
#pragma once

#include "packets/decode.h"

#include <stddef.h>
#include <string.h>

/* python: begin */
#define IPS_PCAP_RECORD_MAX_BYTES 16777216

enum ips_pcap_status {
    IPS_PCAP_FRAME,
    IPS_PCAP_NEEDS_MORE,
    IPS_PCAP_NOT_A_CAPTURE,
    IPS_PCAP_UNKNOWN_VERSION,
    IPS_PCAP_DAMAGED, /* a length is impossible, so nothing after it can be found */
};
/* python: end */

#define IPS_PCAP_INTERFACES 1024

/* All zero is the start of a file. */
struct ips_pcap {
    enum {
        IPS_PCAP_UNOPENED,
        IPS_PCAP_CLASSIC,
        IPS_PCAP_BLOCKS
    } format;
    bool swapped;
    uint64_t frames;
    int64_t last_time_ns;
    uint32_t interface_count;
    struct ips_pcap_interface {
        uint32_t link;
        uint64_t ticks_per_second;
        int64_t offset_seconds;
    } interfaces[IPS_PCAP_INTERFACES];
};

/* Leaves out the interfaces that are not in use. */
static inline void ips_pcap_copy(struct ips_pcap *copy, const struct ips_pcap *pcap)
{
    uint32_t count = pcap->interface_count ?: 1;

    memcpy(copy, pcap, offsetof(struct ips_pcap, interfaces) + count * sizeof *pcap->interfaces);
}

/* Finds the next frame from `*at` on, and moves past all that it has used. */
enum ips_pcap_status ips_pcap_next(struct ips_pcap *pcap, const uint8_t *bytes, size_t length,
                                   size_t *at, struct ips_frame *frame);
