/*
 * Lets a reader outlive the truncation of a file that it has mapped. At the SIGBUS the mapping
 * turns into private zeros and the access is repeated, so whoever reads must ask afterwards whether
 * that happened. Threads that touch the mapping must not block SIGBUS.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct fipsring_bus_guard {
    char *_Atomic start; /* NULL while it guards nothing */
    _Atomic size_t bytes;
    atomic_bool tripped;
    atomic_bool taken;
    struct fipsring_bus_guard *next;
};

/* NULL when out of memory. */
struct fipsring_bus_guard *fipsring_bus_guard_add(void *start, size_t bytes);
void fipsring_bus_guard_remove(struct fipsring_bus_guard *guard);
