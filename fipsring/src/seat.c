#include "seat.h"

#include "process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* More records than a process that serves one connection can be made to write. */
#define BORROWINGS_BEFORE_KEEPING 1024

_Thread_local struct fipsring_seat *fipsring_seats;
static pthread_key_t thread_exit_key;
static int init_error;

/* The lane that a forked child finds in its seat is still its parent's. */
static void forget_parent(struct fipsring_seat *seat)
{
    uint64_t generation = fipsring_process_generation();

    if (seat->generation == generation)
        return;
    seat->generation = generation;
    seat->lane = NULL;
    seat->borrowings = 0;
}

static void unlink_seat(struct fipsring_seat **link)
{
    struct fipsring_seat *seat = *link;

    *link = seat->next;
    forget_parent(seat);
    fipsring_seat_leave_lane(seat);
    fipsring_handle_unref(seat->ring);
    free(seat);
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    while (fipsring_seats)
        unlink_seat(&fipsring_seats);
}

static void create_key(void)
{
    init_error = -pthread_key_create(&thread_exit_key, on_thread_exit);
}

int fipsring_seat_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, create_key);
    return init_error ? init_error : fipsring_process_init();
}

void fipsring_seat_sweep(void)
{
    for (struct fipsring_seat **link = &fipsring_seats; *link;) {
        if ((*link)->ring->closed)
            unlink_seat(link);
        else
            link = &(*link)->next;
    }
}

struct fipsring_seat *fipsring_seat_find(struct fipsring *ring)
{
    struct fipsring_seat **link = &fipsring_seats, *seat;

    fipsring_seat_sweep();
    while (*link && (*link)->ring != ring)
        link = &(*link)->next;
    if ((seat = *link)) {
        *link = seat->next;
    } else {
        if (!(seat = calloc(1, sizeof *seat)))
            return NULL;
        seat->ring = ring;
        ring->references++;
        pthread_setspecific(thread_exit_key, &fipsring_seats);
    }
    seat->next = fipsring_seats;
    fipsring_seats = seat;
    forget_parent(seat);
    return seat;
}

/* A dead owner leaves nothing to repair: what it had not published was never part of the lane. */
static bool try_to_own(struct fipsring_lane *lane)
{
    int error = pthread_mutex_trylock(&lane->owner);

    return !error || (error == EOWNERDEAD && !pthread_mutex_consistent(&lane->owner));
}

/* Threads that share lanes always leave the last quarter to those that only borrow. */
static bool may_keep(struct fipsring_seat *seat, size_t lanes)
{
    if (!(seat->ring->flags & FIPSRING_SHARE_LANES))
        return true;
    if (seat->borrowings < BORROWINGS_BEFORE_KEEPING) {
        seat->borrowings++;
        return false;
    }
    return seat->lane_index < lanes * 3 / 4;
}

bool fipsring_seat_take_lane(struct fipsring_seat *seat, struct fipsring_file *file)
{
    size_t lanes = file->map.identity.lanes;

    /* Its last lane first, which keeps a borrower's records in order while nobody contends. */
    for (size_t tried = 0, index = seat->lane_index; tried < lanes; tried++, index++) {
        if (index >= lanes)
            index = 0;
        struct fipsring_lane *lane = fipsring_map_lane(&file->map, index);

        if (!try_to_own(lane))
            continue;
        memcpy(seat->locked_mutex, &lane->owner, sizeof seat->locked_mutex);
        seat->file = file;
        seat->lane = lane;
        seat->lane_index = index;
        seat->data = fipsring_map_data(&file->map, index);
        seat->written = fipsring_cursor_load(&lane->written);
        seat->limit = seat->written.position;
        seat->borrowed = !may_keep(seat, lanes);
        /* A tally that a dead writer left behind must not fall behind by two. */
        fipsring_cursor_publish(&lane->written, seat->written);
        return true;
    }
    return false;
}

void fipsring_seat_leave_lane(struct fipsring_seat *seat)
{
    if (!seat->lane)
        return;
    /* Unlocking follows pointers in the mutex, so one that was overwritten is left alone. */
    if (memcmp(seat->locked_mutex, &seat->lane->owner, sizeof seat->locked_mutex) == 0)
        pthread_mutex_unlock(&seat->lane->owner);
    else
        seat->file->has_wrecked_mutex = true;
    seat->lane = NULL;
}
