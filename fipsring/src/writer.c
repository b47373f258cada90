/* The public API. A record's usual way has no system call, locked instruction or full fence. */
#include "doorbell.h"
#include "process.h"
#include "seat.h"

#include <netinet/in.h>
#include <string.h>

#define NS_PER_SECOND UINT64_C(1000000000)
#define KNOWN_FLAGS (FIPSRING_SHARE_LANES | FIPSRING_CALLER_RETRIES)
#define INLINE static inline __attribute__((always_inline))

/* Keeps a signal handler out of the write that it interrupted. */
static _Thread_local volatile bool writing __attribute__((tls_model("initial-exec")));

static uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static int drop(struct fipsring *ring, enum fipsring_loss reason)
{
    struct fipsring_file *file = ring->newest;

    if (reason == FIPSRING_LOST_OVERSIZED || !(ring->flags & FIPSRING_CALLER_RETRIES))
        atomic_fetch_add_explicit(&file->map.header->lost[reason], 1, memory_order_relaxed);
    return reason == FIPSRING_LOST_FULL      ? -ENOBUFS
           : reason == FIPSRING_LOST_NO_LANE ? -EBUSY
                                             : -EMSGSIZE;
}

/* Makes the first of this thread's seats one with a lane in the ring's newest file. */
static int sit_down(struct fipsring *ring)
{
    struct fipsring_seat *seat = fipsring_seat_find(ring);

    if (!seat)
        return drop(ring, FIPSRING_LOST_NO_LANE);
    if (fipsring_map_is_retired(&ring->newest->map))
        fipsring_handle_reopen(ring, read_clock_ns(CLOCK_MONOTONIC_COARSE));
    struct fipsring_file *file = ring->newest;
    if (fipsring_map_is_retired(&file->map))
        return -ESTALE;
    if (seat->file != file)
        fipsring_seat_leave_lane(seat);
    if (!seat->lane && !fipsring_seat_take_lane(seat, file))
        return drop(ring, FIPSRING_LOST_NO_LANE);
    return 0;
}

static bool look_for_room(struct fipsring_seat *seat, size_t span)
{
    uint64_t lane_bytes = seat->file->map.identity.lane_bytes;
    uint64_t consumed = fipsring_cursor_position(&seat->lane->consumed);

    if (seat->written.position - consumed <= lane_bytes - span) {
        seat->limit = consumed + lane_bytes;
        seat->full_since_ns = 0;
        return true;
    }
    /* Nobody retires a file that was deleted while no daemon ran. It just fills up. */
    uint64_t now_ns = read_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (!seat->full_since_ns)
        seat->full_since_ns = now_ns;
    else if (now_ns - seat->full_since_ns > NS_PER_SECOND)
        fipsring_handle_reopen(seat->ring, now_ns);
    return false;
}

static __attribute__((noinline)) int prepare(struct fipsring *ring, size_t span)
{
    int saved_errno = errno;
    int error = sit_down(ring);

    if (!error && !look_for_room(fipsring_seats, span)) {
        error = drop(ring, FIPSRING_LOST_FULL);
        if (fipsring_seats->borrowed)
            fipsring_seat_leave_lane(fipsring_seats);
    }
    errno = saved_errno;
    return error;
}

INLINE bool is_ready(const struct fipsring_seat *seat, const struct fipsring *ring, size_t span)
{
    return seat && seat->ring == ring && seat->lane &&
           seat->generation == fipsring_process_generation() &&
           !fipsring_map_is_retired(&seat->file->map) &&
           seat->limit - seat->written.position >= span;
}

/*
 * The precise clock costs more than all the rest of a write. So it stamps lone records, whose
 * latency is worth measuring, and those in a burst get the time of the last scheduler tick.
 */
INLINE uint64_t stamp_ns(struct fipsring_seat *seat)
{
    bool lone = seat->borrowed || fipsring_doorbell_is_armed(seat->file->map.header);
    uint64_t now_ns = read_clock_ns(lone ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);

    if (now_ns > seat->last_time_ns)
        seat->last_time_ns = now_ns;
    return seat->last_time_ns;
}

INLINE void append(struct fipsring_seat *seat, const uint8_t *address, const char *text,
                   size_t length, size_t payload_length)
{
    uint64_t lane_bytes = seat->file->map.identity.lane_bytes, mask = lane_bytes - 1;
    uint64_t start = seat->written.position, at = start + sizeof(struct fipsring_record);
    uint64_t end = start + fipsring_span_bytes(payload_length);
    uint64_t time_ns = stamp_ns(seat);
    char *data = seat->data;

    fipsring_cursor_before_overwriting();
    *(struct fipsring_record *)(data + (start & mask)) = (struct fipsring_record){
        .time_ns = time_ns,
        .sequence = seat->written.records,
        .kind_length = (address ? FIPSRING_FAILURE : FIPSRING_TEXT) << 24 | payload_length,
    };
    if (address) {
        memcpy(data + (at & mask), address, FIPSRING_ADDRESS_BYTES);
        at += FIPSRING_ADDRESS_BYTES;
    }
    size_t room = lane_bytes - (at & mask);
    if (length > room) {
        memcpy(data + (at & mask), text, room);
        memcpy(data, text + room, length - room);
    } else if (length) {
        memcpy(data + (at & mask), text, length);
    }
    seat->written = (struct fipsring_cursor){end, seat->written.records + 1};
    fipsring_cursor_publish(&seat->lane->written, seat->written);

    uint64_t stretch = lane_bytes / FIPSRING_LANDMARKS;
    if ((start ^ end) >= stretch)
        atomic_store_explicit(&seat->lane->landmarks[(end & mask) / stretch], end,
                              memory_order_relaxed);
}

INLINE int write_record(struct fipsring *ring, const uint8_t *address, const char *text,
                        size_t length)
{
    size_t address_length = address ? FIPSRING_ADDRESS_BYTES : 0;

    if (!ring)
        return -EBADF;
    if (length > FIPSRING_RECORD_MAX_BYTES - address_length)
        return drop(ring, FIPSRING_LOST_OVERSIZED);
    if (writing)
        return drop(ring, FIPSRING_LOST_NO_LANE);
    writing = true;
    atomic_signal_fence(memory_order_seq_cst);

    size_t span = fipsring_span_bytes(address_length + length);
    int error = is_ready(fipsring_seats, ring, span) ? 0 : prepare(ring, span);
    if (!error) {
        struct fipsring_seat *seat = fipsring_seats;

        append(seat, address, text, length, address_length + length);
        if (seat->borrowed)
            fipsring_seat_leave_lane(seat);
        fipsring_doorbell_ring(seat->file->map.header);
    }
    atomic_signal_fence(memory_order_seq_cst);
    writing = false;
    return error;
}

struct fipsring *fipsring_open(const char *name, unsigned flags)
{
    int error = !name || (flags & ~KNOWN_FLAGS) ? -EINVAL : fipsring_seat_init();

    if (!error)
        return fipsring_handle_new(name, flags);
    errno = -error;
    return NULL;
}

int fipsring_write(struct fipsring *ring, const char *text, size_t length)
{
    return write_record(ring, NULL, text, length);
}

int fipsring_write_failure(struct fipsring *ring, const struct sockaddr *client, const char *note,
                           size_t note_length)
{
    uint8_t address[FIPSRING_ADDRESS_BYTES] = {[10] = 0xff, [11] = 0xff};

    if (client && client->sa_family == AF_INET)
        memcpy(address + 12, (const char *)client + offsetof(struct sockaddr_in, sin_addr), 4);
    else if (client && client->sa_family == AF_INET6)
        memcpy(address, (const char *)client + offsetof(struct sockaddr_in6, sin6_addr), 16);
    else
        return -EAFNOSUPPORT;
    return write_record(ring, address, note, note_length);
}

void fipsring_close(struct fipsring *ring)
{
    bool was_writing = writing;

    if (!ring)
        return;
    writing = true;
    ring->closed = true;
    if (!was_writing)
        fipsring_seat_sweep();
    fipsring_handle_unref(ring);
    writing = was_writing;
}
