#include "sources/ring_source.h"

#include "fipsring/src/observer.h"
#include "sources/ring_losses.h"
#include "sources/ring_watch.h"

#include <errno.h>
#include <stdlib.h>

_Static_assert(FIPSRING_RECORD_MAX_BYTES <= IPS_RECORD_MAX_BYTES, "every record can be matched");
_Static_assert(FIPSRING_CHUNK_MAX_BYTES <= IPS_BATCH_TEXT_BYTES, "a chunk fits a batch");

struct lane {
    FIPSRING_APART atomic_bool claimed;
    _Atomic uint64_t position; /* consumed. The ring's own copy is read only at the start */
    _Atomic uint64_t unread;   /* records that the last pull saw and did not deliver */
    /* The rest belongs to whoever has claimed the lane. */
    uint64_t records;
    struct fipsring_cursor pulled;
    struct fipsring_observed_lane observed;
    int64_t boot_offset_ns;
};

struct ring_source {
    struct ips_source source;
    struct fipsring_reader reader;
    struct ips_ring_watch watch;
    atomic_uint next_lane;
    atomic_int damage;
    struct ips_ring_losses losses;
    bool observing;
    struct lane lanes[];
};

static size_t lane_count(const struct ring_source *ring)
{
    return ring->reader.map.identity.lanes;
}

static struct fipsring_lane *shared_lane(struct ring_source *ring, const struct lane *lane)
{
    return fipsring_map_lane(&ring->reader.map, lane - ring->lanes);
}

static uint64_t backlog_bytes(struct ring_source *ring, const struct lane *lane)
{
    uint64_t position = lane->position;
    uint64_t written = fipsring_cursor_position(&shared_lane(ring, lane)->written);

    return fipsring_reader_is_truncated(&ring->reader) ? 0 : written - position;
}

static bool lane_has_work(struct ring_source *ring, const struct lane *lane)
{
    return !lane->claimed && backlog_bytes(ring, lane);
}

static bool has_work(void *context)
{
    struct ring_source *ring = context;

    /* Pairs with the same fence in a worker that has released a lane: one of the two sees work. */
#ifndef __SANITIZE_THREAD__
    atomic_thread_fence(memory_order_seq_cst);
#endif
    for (size_t i = 0; i < lane_count(ring); i++)
        if (lane_has_work(ring, &ring->lanes[i]))
            return true;
    return false;
}

static void stand_in(void *context)
{
    struct ips_source *source = context;

    ips_stand_in_serve(&source->stand_in, source);
}

static void note_damage(struct ring_source *ring, enum fipsring_health health)
{
    int sound = FIPSRING_SOUND;
    uint64_t unread = 0;

    if (health == FIPSRING_SOUND || !atomic_compare_exchange_strong(&ring->damage, &sound, health))
        return;
    if (health == FIPSRING_REPLACED) {
        if (!ring->observing)
            ring->reader.map.header->retired = 1;
        return;
    }
    /* What else such a ring held can no longer be known. */
    for (size_t i = 0; health == FIPSRING_TRUNCATED && i < lane_count(ring); i++)
        unread += ring->lanes[i].unread;
    ips_source_count_loss(&ring->source, IPS_LOSS_CORRUPT, unread ? unread : 1);
}

static void check_health(void *context)
{
    struct ring_source *ring = context;

    note_damage(ring, fipsring_reader_health(&ring->reader));
}

static void consume(struct ring_source *ring, struct lane *lane, struct fipsring_cursor cursor)
{
    lane->records = cursor.records;
    atomic_store_explicit(&lane->position, cursor.position, memory_order_relaxed);
    if (!ring->observing)
        fipsring_cursor_publish(&shared_lane(ring, lane)->consumed, cursor);
}

/* The writer's count, if that many records fit in the bytes between. */
static uint64_t records_until(const struct lane *lane, struct fipsring_cursor written)
{
    uint64_t records = written.records - lane->records;

    return records <= (written.position - lane->position) / FIPSRING_ALIGNMENT ? records : 0;
}

static size_t fill_batch(struct lane *lane, struct ips_batch *batch, size_t length)
{
    /* Read in this order the offset is never too large, and only a suspend makes it grow. */
    int64_t boot_ns = ips_clock_now_ns();
    uint64_t now_ns = ips_clock_read_ns(CLOCK_MONOTONIC);
    if (boot_ns - (int64_t)now_ns > lane->boot_offset_ns)
        lane->boot_offset_ns = boot_ns - (int64_t)now_ns;

    int64_t offset_ns = lane->boot_offset_ns;
    size_t at = 0, records = 0, failures = 0;
    struct fipsring_parsed parsed;

    while (records + failures < IPS_BATCH_RECORDS &&
           fipsring_reader_parse(batch->text, length, &at, &parsed)) {
        int64_t time_ns = (int64_t)(parsed.time_ns < now_ns ? parsed.time_ns : now_ns) + offset_ns;

        if (parsed.kind == FIPSRING_TEXT) {
            batch->records[records] =
                (struct ips_record){parsed.offset, parsed.length, time_ns, records};
            records++;
            continue;
        }
        struct ips_failure *failure = &batch->failures[failures++];
        memcpy(&failure->address, batch->text + parsed.offset, FIPSRING_ADDRESS_BYTES);
        failure->time_ns = time_ns;
        failure->count = 1;
        failure->evidence_offset = parsed.offset + FIPSRING_ADDRESS_BYTES;
        failure->evidence_length = parsed.length - FIPSRING_ADDRESS_BYTES;
    }
    batch->text_length = at;
    batch->record_count = records;
    batch->failure_count = failures;
    return records + failures;
}

static bool pull_lane(struct ring_source *ring, struct lane *lane, struct ips_batch *batch)
{
    struct fipsring_cursor written = fipsring_cursor_load(&shared_lane(ring, lane)->written);
    uint64_t position = lane->position, available = written.position - position;
    bool possible = available <= ring->reader.map.identity.lane_bytes;
    uint64_t waiting = possible ? records_until(lane, written) : 0;
    size_t length = 0;

    if (!available || fipsring_reader_is_truncated(&ring->reader))
        return false;
    atomic_store_explicit(&lane->unread, waiting, memory_order_relaxed);
    if (possible)
        length = fipsring_reader_copy(&ring->reader, lane - ring->lanes, position, available,
                                      batch->text);
    if (fipsring_reader_is_truncated(&ring->reader))
        return false;

    size_t taken = fill_batch(lane, batch, length);
    atomic_store_explicit(&lane->unread, taken && waiting > taken ? waiting - taken : 0,
                          memory_order_relaxed);
    if (taken) {
        lane->pulled =
            (struct fipsring_cursor){position + batch->text_length, lane->records + taken};
        return true;
    }
    /* Garbage. The next record is known to start only where the writer is now. */
    if (possible)
        ips_source_count_loss(&ring->source, IPS_LOSS_CORRUPT, waiting ? waiting : 1);
    else
        note_damage(ring, FIPSRING_OVERWRITTEN);
    consume(ring, lane, written);
    return false;
}

static bool observe_lane(struct ring_source *ring, struct lane *lane, struct ips_batch *batch)
{
    size_t length =
        fipsring_observer_read(&ring->reader, lane - ring->lanes, &lane->observed, batch->text);

    ips_source_count_loss(&ring->source, IPS_LOSS_FULL, lane->observed.missed);
    lane->observed.missed = 0;
    lane->position = lane->pulled.position = lane->observed.position;
    return fill_batch(lane, batch, length);
}

static bool pull(struct ips_source *source, struct ips_batch *batch)
{
    struct ring_source *ring = (struct ring_source *)source;
    size_t index = atomic_load_explicit(&ring->next_lane, memory_order_relaxed);

    for (size_t tried = 0; tried < lane_count(ring); tried++) {
        struct lane *lane = &ring->lanes[index];

        index = index + 1 < lane_count(ring) ? index + 1 : 0;
        if (!lane_has_work(ring, lane) || atomic_exchange(&lane->claimed, true))
            continue;
        if (ring->observing ? observe_lane(ring, lane, batch) : pull_lane(ring, lane, batch)) {
            batch->stream = lane;
            atomic_store_explicit(&ring->next_lane, index, memory_order_relaxed);
            return true;
        }
        lane->claimed = false;
    }
    return false;
}

/* Only now does the ring learn of it, so that a daemon killed in mid-batch loses no record. */
static void release(struct ips_source *source, struct ips_batch *batch)
{
    struct lane *lane = batch->stream;

    consume((struct ring_source *)source, lane, lane->pulled);
    lane->claimed = false;
}

static bool arm(struct ips_source *source)
{
    return !has_work(source);
}

static void add_stats(struct ips_source *source, struct ips_source_stats *stats)
{
    struct ring_source *ring = (struct ring_source *)source;
    uint64_t lane_bytes = ring->reader.map.identity.lane_bytes;

    ips_ring_losses_collect(&ring->losses, source);
    for (int reason = 0; reason < IPS_LOSS_REASONS; reason++)
        stats->lost[reason] = source->lost[reason];
    for (size_t i = 0; i < lane_count(ring); i++) {
        uint64_t backlog = backlog_bytes(ring, &ring->lanes[i]);

        stats->backlog_bytes += backlog < lane_bytes ? backlog : lane_bytes;
    }
}

static void free_source(struct ips_source *source)
{
    struct ring_source *ring = (struct ring_source *)source;

    ips_ring_watch_stop(&ring->watch);
    fipsring_reader_close(&ring->reader);
    free(ring);
}

static const struct ips_source_ops ops = {
    .pull = pull, .release = release, .arm = arm, .add_stats = add_stats, .free = free_source};

static int start(struct ring_source *ring)
{
    for (size_t i = 0; i < lane_count(ring); i++) {
        struct lane *lane = &ring->lanes[i];
        struct fipsring_cursor consumed = fipsring_cursor_load(&shared_lane(ring, lane)->consumed);

        *lane = (struct lane){.position = consumed.position,
                              .records = consumed.records,
                              .boot_offset_ns = INT64_MIN};
        if (ring->observing) {
            fipsring_observer_start(&ring->reader, i, false, &lane->observed);
            lane->position = lane->observed.position;
        }
    }
    ips_ring_losses_init(&ring->losses, ring->reader.map.header, ring->observing);
    ring->watch = (struct ips_ring_watch){.reader = &ring->reader,
                                          .observing = ring->observing,
                                          .has_work = has_work,
                                          .stand_in = stand_in,
                                          .check_health = check_health,
                                          .context = ring};
    return ips_ring_watch_start(&ring->watch);
}

struct ips_source *ips_ring_source_new(int fd, bool observing)
{
    struct fipsring_reader reader;
    int error = fipsring_reader_open(&reader, fd, !observing);

    if (error) {
        errno = -error;
        return NULL;
    }
    struct ring_source *ring =
        aligned_alloc(_Alignof(struct ring_source),
                      sizeof *ring + reader.map.identity.lanes * sizeof(struct lane));
    if (ring)
        *ring = (struct ring_source){.source.ops = &ops, .reader = reader, .observing = observing};
    if ((error = ring ? start(ring) : -ENOMEM)) {
        fipsring_reader_close(&reader);
        free(ring);
        errno = -error;
        return NULL;
    }
    ring->source.wake_fd = ring->watch.wake_fd;
    return &ring->source;
}

int ips_ring_source_damage(struct ips_source *source)
{
    struct ring_source *ring = (struct ring_source *)source;

    check_health(ring);
    return ring->damage;
}
