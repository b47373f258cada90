/* One of an interface's memory-mapped AF_PACKET rings. The kernel fills it block by block. */
#pragma once

#include "offload/lookahead.h"
#include "packets/decode.h"

/* python: begin */
struct ips_capture_blocks {
    size_t bytes, count;
};
/* python: end */

struct ips_capture {
    int fd;
    uint8_t *blocks;
    size_t block_bytes, block_count, block;
    /* The block in hand. */
    const uint8_t *next_packet;
    uint32_t packets_left;
};

/* Keeps a descriptor of its own for the socket. Returns 0 or an errno; close it either way. */
int ips_capture_map(struct ips_capture *ring, int fd, struct ips_capture_blocks blocks);
void ips_capture_close(struct ips_capture *ring);

bool ips_capture_has_packets(const struct ips_capture *ring);
/* Up to `most` frames from one block. They stay valid until ips_capture_recycle. */
size_t ips_capture_read(struct ips_capture *ring, struct ips_frame *frames, size_t most,
                        int64_t now_ns);
void ips_capture_recycle(struct ips_capture *ring);

/* Reads the frames that wait in a ring, and leaves them there. */
struct ips_capture_preview {
    const struct ips_capture *ring;
    struct ips_capture ahead;
};

/* It counts the bytes that wait only until they pass `enough_bytes`. */
struct ips_queue ips_capture_queue(struct ips_capture_preview *preview, size_t enough_bytes);

/* Any thread may call these. The drops are those since the last call. */
uint64_t ips_capture_take_drops(const struct ips_capture *ring);
uint64_t ips_capture_backlog_bytes(const struct ips_capture *ring);
