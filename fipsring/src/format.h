/* The ring file, as docs/ring.md describes it. Whoever may write the ring controls every byte. */
#pragma once

#include "fipsring.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#define FIPSRING_MAGIC "FIPSRING"
#define FIPSRING_VERSION 1

#define FIPSRING_LANES_MAX 1024
#define FIPSRING_LANE_MIN_BYTES (UINT64_C(128) << 10)
#define FIPSRING_DATA_MAX_BYTES (UINT64_C(4) << 30)
#define FIPSRING_BLOCK_BYTES 4096
#define FIPSRING_LANDMARKS 16
#define FIPSRING_ADDRESS_BYTES 16

/* C libraries lay a mutex out differently, so all writers of a ring must have the same one. */
#ifdef __GLIBC__
#define FIPSRING_MUTEX_ABI (0x100 | sizeof(pthread_mutex_t))
#else
#define FIPSRING_MUTEX_ABI (0x200 | sizeof(pthread_mutex_t))
#endif

/* Two cache lines, because processors fetch them in pairs. */
#define FIPSRING_APART _Alignas(128)

enum fipsring_loss {
    FIPSRING_LOST_FULL,
    FIPSRING_LOST_NO_LANE,
    FIPSRING_LOST_OVERSIZED,
    FIPSRING_LOSS_REASONS,
};

/* Never changes once the ring is published. */
struct fipsring_identity {
    char magic[8];
    uint32_t version;
    uint32_t mutex_abi;
    uint64_t lanes;
    uint64_t lane_bytes; /* a power of two */
    uint8_t boot_id[16]; /* times and held mutexes mean nothing after a reboot */
};

struct fipsring_header {
    struct fipsring_identity identity;
    FIPSRING_APART _Atomic uint32_t doorbell; /* a futex: not zero while the reader sleeps */
    _Atomic uint32_t retired;                 /* not zero once another file has taken its place */
    FIPSRING_APART _Atomic uint64_t lost[FIPSRING_LOSS_REASONS];
    FIPSRING_APART _Atomic uint64_t reported[FIPSRING_LOSS_REASONS]; /* of `lost`, by a daemon */
};

/* See cursor.h. */
struct fipsring_shared_cursor {
    _Atomic uint64_t position;
    _Atomic uint64_t tally;
};

struct fipsring_lane {
    FIPSRING_APART pthread_mutex_t owner;
    FIPSRING_APART struct fipsring_shared_cursor written;
    FIPSRING_APART struct fipsring_shared_cursor consumed;
    /* Where a record starts in each sixteenth of the lane, for readers that come in late. */
    FIPSRING_APART _Atomic uint64_t landmarks[FIPSRING_LANDMARKS];
};

enum fipsring_kind {
    FIPSRING_TEXT = 1,
    FIPSRING_FAILURE = 2, /* an IPv6 or IPv4-mapped address, then a note */
};

/* The payload follows, padded to a multiple of this size. It may wrap around the lane's end. */
struct fipsring_record {
    uint64_t time_ns;     /* CLOCK_MONOTONIC */
    uint32_t sequence;    /* how many records the lane had before this one */
    uint32_t kind_length; /* kind << 24 | bytes of payload */
};

#define FIPSRING_ALIGNMENT sizeof(struct fipsring_record)
#define FIPSRING_SPAN_MAX_BYTES (FIPSRING_ALIGNMENT + FIPSRING_RECORD_MAX_BYTES)

_Static_assert(sizeof(struct fipsring_header) == 512, "the format is fixed");
_Static_assert(sizeof(struct fipsring_lane) == 512, "the format is fixed");
_Static_assert(sizeof(struct fipsring_record) == 16, "the format is fixed");

/* The room that a record with this much payload takes. */
static inline size_t fipsring_span_bytes(size_t length)
{
    return (length + 2 * FIPSRING_ALIGNMENT - 1) & -FIPSRING_ALIGNMENT;
}
