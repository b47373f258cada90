/* A thread's place at a ring: which lane it owns, and private copies of that lane's cursors. */
#pragma once

#include "cursor.h"
#include "handle.h"

struct fipsring_seat {
    struct fipsring *ring;
    uint64_t generation; /* of the process that took the lane */
    struct fipsring_file *file;
    struct fipsring_lane *lane; /* NULL while it has none */
    char *data;
    struct fipsring_cursor written;
    uint64_t limit; /* the position up to which the lane is known to have room */
    uint64_t last_time_ns;
    uint64_t full_since_ns; /* zero once the reader has moved */
    uint32_t lane_index;
    uint32_t borrowings;
    bool borrowed; /* to be left after this record */
    char locked_mutex[16];
    struct fipsring_seat *next;
};

/* This thread's, the last used first. */
extern _Thread_local struct fipsring_seat *fipsring_seats
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Must have succeeded before the rest is used. Returns 0 or a negative errno. */
int fipsring_seat_init(void);

/* This thread's seat, perhaps with no lane. NULL when out of memory. */
struct fipsring_seat *fipsring_seat_find(struct fipsring *ring);

bool fipsring_seat_take_lane(struct fipsring_seat *seat, struct fipsring_file *file);
void fipsring_seat_leave_lane(struct fipsring_seat *seat);

/* Gives up this thread's seats at rings that have been closed. */
void fipsring_seat_sweep(void);
