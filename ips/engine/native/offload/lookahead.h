/*
 * Sends the payloads that wait in a worker's queue to the device, ahead of their turn.
 *
 * Packets never leave the queue for this. The worker inspects each of them in order, as it would
 * with no device, and takes the findings in place of a search if they have come. So a device that
 * is late or dead can neither reorder a flow nor lose a packet. One thread at a time may use it.
 */
#pragma once

#include "offload/findings.h"
#include "packets/decode.h"

/* python: begin */
struct ips_offload_policy {
    bool always; /* whatever the queue's length, and the worker waits for the findings */
    size_t high_queue_bytes, low_queue_bytes; /* otherwise: from above the one to below the other */
    uint32_t batch_bytes, least_payload_bytes;
    int64_t patience_ns; /* with a batch: then the worker stops waiting, and sending */
};

/* What the workers of one ruleset share. It must outlive their use of it. */
struct ips_offload {
    struct ips_slots *slots;
    struct ips_literals literals;
    struct ips_offload_policy policy;
};
/* python: end */

/* A second reader of the frames that the worker has yet to inspect. */
struct ips_queue {
    void (*rewind)(void *reader); /* to the frame that the worker will take next */
    bool (*read)(void *reader, struct ips_frame *frame);
    void *reader;
    size_t bytes, capacity_bytes;
    bool is_crowded; /* frames could be lost while the worker waits */
};

struct ips_lookahead;

/* NULL when out of memory. */
struct ips_lookahead *ips_lookahead_new(const struct ips_offload *offload);
void ips_lookahead_free(struct ips_lookahead *lookahead);
/* Leaves NULL if there is no `offload`, or no memory. It returns false for the latter. */
bool ips_lookahead_replace(struct ips_lookahead **lookahead, const struct ips_offload *offload);

/* Sends what is due. Returns how many frames to take now, of `most`: 0 to wait for the device. */
size_t ips_lookahead_advance(struct ips_lookahead *lookahead, const struct ips_queue *queue,
                             size_t most);
/* The same, for a thread that has nothing else to do while it waits. */
size_t ips_lookahead_await(struct ips_lookahead *lookahead, const struct ips_queue *queue,
                           size_t most);
/* The worker has taken these. Their findings stay valid until the next call of any kind. */
void ips_lookahead_attach(struct ips_lookahead *lookahead, struct ips_frame *frames, size_t count);
/* The queue's memory is about to change. */
void ips_lookahead_forget(struct ips_lookahead *lookahead);
