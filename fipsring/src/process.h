/* Notices a fork without a system call or an atfork handler, which `_Fork` and `clone` skip. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* In a page that the kernel zeroes in every child. */
extern _Atomic uint64_t *fipsring_process_mark __attribute__((visibility("hidden")));

/* Must have succeeded before the rest is used. Returns 0 or a negative errno. */
int fipsring_process_init(void);

uint64_t fipsring_process_new_generation(void);

/* Not zero, and different from what any ancestor had when it forked. */
static inline uint64_t fipsring_process_generation(void)
{
    uint64_t generation = atomic_load_explicit(fipsring_process_mark, memory_order_relaxed);

    return generation ? generation : fipsring_process_new_generation();
}
