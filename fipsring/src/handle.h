/* What fipsring_open returns: a path, and the files that have stood at it. */
#pragma once

#include "map.h"

/* Stays mapped for as long as the handle lives, since any thread may still hold a lane in it. */
struct fipsring_file {
    struct fipsring_map map;
    struct fipsring_file *older;
    atomic_bool has_wrecked_mutex; /* which some thread's list of robust mutexes still points at */
};

struct fipsring {
    struct fipsring_file *_Atomic newest;
    unsigned flags;
    atomic_bool closed;
    atomic_uint references; /* the caller's, and one for each thread that has written */
    _Atomic uint64_t next_reopen_ns;
    char path[];
};

/* Returns NULL and sets errno on failure. */
struct fipsring *fipsring_handle_new(const char *name, unsigned flags);
void fipsring_handle_unref(struct fipsring *ring);

/* Moves on to the file now at the path, if it is another. Looks at most once a second. */
void fipsring_handle_reopen(struct fipsring *ring, uint64_t now_ns);
