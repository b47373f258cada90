#pragma once

#include <stddef.h>
#include <stdint.h>

/* GCC takes a function that only prefetches to have no effect, and drops the calls to it. */
static inline __attribute__((always_inline)) void ips_prefetch(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile("");
}

static inline void ips_prefetch_range(const void *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 64)
        ips_prefetch((const void *)((uintptr_t)start + at));
}
