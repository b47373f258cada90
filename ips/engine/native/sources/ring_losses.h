/* A ring's loss counters are its writers' to forge. Only growth at a possible rate is believed. */
#pragma once

#include "fipsring/src/format.h"
#include "sources/source.h"

struct ips_ring_losses {
    struct fipsring_header *header;
    bool observing;
    pthread_mutex_t lock;
    uint64_t seen[FIPSRING_LOSS_REASONS];
    int64_t seen_ns;
};

/* What was dropped while no daemon ran is the next daemon's to report, but not an observer's. */
void ips_ring_losses_init(struct ips_ring_losses *losses, struct fipsring_header *header,
                          bool observing);

/* Adds what is new to the source's counters. Any thread may call it. */
void ips_ring_losses_collect(struct ips_ring_losses *losses, struct ips_source *source);
