/*
 * A lane's two cursors, and with them all the memory ordering that records depend on.
 *
 * A cursor is a byte position that never wraps, and a count of the records before it. Those are two
 * words, and a process may be killed between storing them. So the second, the tally, carries the
 * position's low bits beside the count: a tally that is behind shows itself.
 */
#pragma once

#include "format.h"

#include <stdbool.h>

#define FIPSRING_TALLY_SHIFT 16

struct fipsring_cursor {
    uint64_t position;
    uint64_t records;
};

static inline uint16_t fipsring_cursor_check_bits(uint64_t position)
{
    return position / FIPSRING_ALIGNMENT;
}

/*
 * Releases to fipsring_cursor_position. On `written` that hands the reader the records' bytes. On
 * `consumed` it tells the writer that they have been copied, and may be overwritten.
 */
static inline void fipsring_cursor_publish(struct fipsring_shared_cursor *shared,
                                           struct fipsring_cursor cursor)
{
    uint64_t tally =
        cursor.records << FIPSRING_TALLY_SHIFT | fipsring_cursor_check_bits(cursor.position);

    atomic_store_explicit(&shared->position, cursor.position, memory_order_release);
    atomic_store_explicit(&shared->tally, tally, memory_order_release);
}

/* Acquires from fipsring_cursor_publish. Aligned even if it is garbage. */
static inline uint64_t fipsring_cursor_position(struct fipsring_shared_cursor *shared)
{
    return atomic_load_explicit(&shared->position, memory_order_acquire) & -FIPSRING_ALIGNMENT;
}

/* The count of `written` is exact unless its writer is at work, and is never too high. */
static inline struct fipsring_cursor fipsring_cursor_load(struct fipsring_shared_cursor *shared)
{
    uint64_t tally = atomic_load_explicit(&shared->tally, memory_order_acquire);
    uint64_t position = fipsring_cursor_position(shared);
    bool behind = (uint16_t)tally != fipsring_cursor_check_bits(position);

    return (struct fipsring_cursor){position, (tally >> FIPSRING_TALLY_SHIFT) + behind};
}

/*
 * An observer copies bytes that the writer may be overwriting, and looks at the cursors afterwards,
 * as under a sequence lock. These two fences pair: if it copied any byte of a record, it also sees
 * the cursors from before that record. ThreadSanitizer has no model of fences.
 */
static inline void fipsring_cursor_before_overwriting(void)
{
#ifndef __SANITIZE_THREAD__
    atomic_thread_fence(memory_order_release);
#endif
}

static inline void fipsring_cursor_after_copying(void)
{
#ifndef __SANITIZE_THREAD__
    atomic_thread_fence(memory_order_acquire);
#endif
}
