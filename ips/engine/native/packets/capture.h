/* One of an interface's memory-mapped AF_PACKET rings. The kernel fills it block by block. */
#pragma once

#include "packets/decode.h"

struct ips_capture {
    int fd;
    uint8_t *blocks;
    size_t block_count, block;
    /* The block in hand. */
    const uint8_t *next_packet;
    uint32_t packets_left;
};

/*
 * Opens `count` rings that share the interface's packets by their pair of addresses. That keeps
 * together both directions of a flow, its fragments, and the ICMP about it. Returns 0 or an errno.
 */
int ips_capture_open(struct ips_capture *rings, size_t count, int interface_index,
                     size_t ring_bytes);
void ips_capture_close(struct ips_capture *ring);

bool ips_capture_has_packets(const struct ips_capture *ring);
/* Up to `most` frames from one block. They stay valid until ips_capture_recycle. */
size_t ips_capture_read(struct ips_capture *ring, struct ips_frame *frames, size_t most,
                        int64_t now_ns);
void ips_capture_recycle(struct ips_capture *ring);

/* Any thread may call these. The drops are those since the last call. */
uint64_t ips_capture_take_drops(const struct ips_capture *ring);
uint64_t ips_capture_backlog_bytes(const struct ips_capture *ring);
