/*
 * The futex on which the reader sleeps.
 *
 * A writer publishes and then looks at the bell; the reader arms the bell and then looks at the
 * cursors. Only a full fence on both sides would make one of them see the other, and it would have
 * the writer wait out its cache misses at every record. So the writer has none, and the reader must
 * look a second time, a moment after arming, before it sleeps for long.
 */
#pragma once

#include "format.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline bool fipsring_doorbell_is_armed(struct fipsring_header *header)
{
    return atomic_load_explicit(&header->doorbell, memory_order_relaxed);
}

static inline void fipsring_doorbell_arm(struct fipsring_header *header)
{
    atomic_store(&header->doorbell, 1);
}

static inline bool fipsring_doorbell_disarm(struct fipsring_header *header)
{
    return atomic_exchange(&header->doorbell, 0);
}

static inline void fipsring_doorbell_ring(struct fipsring_header *header)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (fipsring_doorbell_is_armed(header) && fipsring_doorbell_disarm(header)) {
        int saved_errno = errno;

        syscall(SYS_futex, &header->doorbell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
        errno = saved_errno;
    }
}

/* Sleeps while the bell is armed, for less than a second. */
static inline void fipsring_doorbell_wait(struct fipsring_header *header, long timeout_ns)
{
    struct timespec timeout = {.tv_nsec = timeout_ns};

    syscall(SYS_futex, &header->doorbell, FUTEX_WAIT, 1, &timeout, NULL, 0);
}
