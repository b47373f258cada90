/*
 * The thread that answers a ring's doorbell, a futex. It handles the first batch itself if it may,
 * and tells the workers of the rest by an edge on an eventfd. While records keep coming it leaves
 * the bell unarmed and looks by the clock, so writers make no system calls.
 */
#pragma once

#include "fipsring/src/reader.h"

struct ips_ring_watch {
    const struct fipsring_reader *reader;
    bool observing; /* the bell is another reader's, so it only looks by the clock */
    /* These are called on the watch's thread. */
    bool (*has_work)(void *context);
    void (*stand_in)(void *context);
    void (*check_health)(void *context);
    void *context;

    int wake_fd;
    pthread_t thread;
    atomic_bool stopping;
};

/* The first six members are set. Returns 0 or a negative errno. */
int ips_ring_watch_start(struct ips_ring_watch *watch);
void ips_ring_watch_stop(struct ips_ring_watch *watch);
