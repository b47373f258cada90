#include "packets/packet_source.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define TICK_NS (IPS_NS_PER_SECOND / 4)
/* A pull ends here at the latest, so that its bans are not kept waiting. */
#define PULL_PACKETS 2048
#define PULL_BYTES (2 << 20)

struct lane {
    atomic_bool claimed, wanted; /* `wanted`: by a change of rules, which workers give way to */
    int64_t next_tick_ns;
    struct packet_source *source;
    struct ips_capture *ring;
    struct ips_inspector *inspector;
    const struct ips_offload *offload;
    struct ips_lookahead *lookahead; /* with an offload */
    struct ips_capture_preview preview;
    struct ips_batch *batch; /* during a pull */
    struct ips_counters counters;
} __attribute__((aligned(64)));

struct packet_source {
    struct ips_source base;
    size_t lane_count;
    _Atomic size_t next_lane;
    struct ips_capture rings[IPS_PACKET_SOURCE_MAX_RINGS];
    struct lane lanes[IPS_PACKET_SOURCE_MAX_RINGS];
    pthread_mutex_t alerts_lock;
    uint64_t alerts_written, alerts_read;
    struct ips_alert *alerts;
};

static void queue_alert(struct lane *lane, const struct ips_alert *hit)
{
    struct packet_source *source = lane->source;

    pthread_mutex_lock(&source->alerts_lock);
    if (source->alerts_written - source->alerts_read < IPS_PACKET_SOURCE_ALERTS)
        source->alerts[source->alerts_written++ % IPS_PACKET_SOURCE_ALERTS] = *hit;
    else
        ips_count(&lane->counters, IPS_COUNT_ALERTS_LOST);
    pthread_mutex_unlock(&source->alerts_lock);
}

static bool has_room_for_text(const struct ips_batch *batch)
{
    return batch->text_length + IPS_ALERT_TEXT_BYTES <= IPS_BATCH_TEXT_BYTES;
}

static void on_hit(void *context, const struct ips_alert *hit, const char *label)
{
    struct lane *lane = context;
    struct ips_batch *batch = lane->batch;

    if (hit->is_logged)
        queue_alert(lane, hit);
    if (!hit->is_failure)
        return;
    if (!batch || batch->failure_count == IPS_BATCH_RECORDS) {
        ips_source_count_loss(&lane->source->base, IPS_LOSS_FULL, 1);
        return;
    }

    struct ips_failure *failure = &batch->failures[batch->failure_count++];
    *failure = (struct ips_failure){hit->source, hit->time_ns, 1, batch->text_length, 0};
    if (has_room_for_text(batch))
        failure->evidence_length = ips_alert_describe(hit, label, batch->text + batch->text_length);
    batch->text_length += failure->evidence_length;
}

/* The acquire pairs with the release in unclaim. */
static bool claim(struct lane *lane)
{
    return !atomic_load_explicit(&lane->claimed, memory_order_relaxed) &&
           !atomic_exchange_explicit(&lane->claimed, true, memory_order_acquire);
}

static void unclaim(struct lane *lane)
{
    atomic_store_explicit(&lane->claimed, false, memory_order_release);
}

static void claim_for_change(struct lane *lane)
{
    lane->wanted = true;
    while (!claim(lane))
        usleep(100);
    lane->wanted = false;
}

/* False when out of memory. Then the lane has no offload. */
static bool use_offload(struct lane *lane, const struct ips_offload *offload)
{
    lane->offload = offload;
    return ips_lookahead_replace(&lane->lookahead, offload);
}

/* A worker that has to wait for the device returns early. It serves other sources meanwhile. */
static void inspect_backlog(struct lane *lane, int64_t now_ns)
{
    struct ips_frame frames[IPS_INSPECTOR_BATCH];
    size_t packets = 0, bytes = 0;
    struct ips_queue queue = {0};

    if (lane->lookahead)
        queue = ips_capture_queue(&lane->preview, lane->offload->policy.high_queue_bytes);
    while (ips_capture_has_packets(lane->ring) && packets < PULL_PACKETS && bytes < PULL_BYTES &&
           lane->batch->failure_count < IPS_BATCH_RECORDS / 8) {
        size_t count = IPS_INSPECTOR_BATCH;

        if (lane->lookahead && !(count = ips_lookahead_advance(lane->lookahead, &queue, count)))
            return;
        count = ips_capture_read(lane->ring, frames, count, now_ns);
        if (lane->lookahead)
            ips_lookahead_attach(lane->lookahead, frames, count);
        ips_inspector_take(lane->inspector, frames, count);
        ips_capture_recycle(lane->ring);
        packets += count;
        while (count)
            bytes += frames[--count].length;
    }
}

static bool pull(struct ips_source *base, struct ips_batch *batch)
{
    struct packet_source *source = (struct packet_source *)base;
    size_t first = atomic_load_explicit(&source->next_lane, memory_order_relaxed);
    int64_t now_ns = ips_clock_now_ns();

    for (size_t i = first; i < first + source->lane_count; i++) {
        struct lane *lane = &source->lanes[i % source->lane_count];

        if (atomic_load_explicit(&lane->wanted, memory_order_relaxed) || !claim(lane))
            continue;

        bool has_packets = ips_capture_has_packets(lane->ring);
        lane->batch = batch;
        if (has_packets) {
            inspect_backlog(lane, now_ns);
        } else if (now_ns >= lane->next_tick_ns) {
            lane->next_tick_ns = now_ns + TICK_NS;
            ips_inspector_tick(lane->inspector, now_ns);
        }
        lane->batch = NULL;
        if (has_packets || batch->failure_count) {
            batch->stream = lane;
            atomic_store_explicit(&source->next_lane, (i + 1) % source->lane_count,
                                  memory_order_relaxed);
            return true;
        }
        unclaim(lane);
    }
    return false;
}

static void release(struct ips_source *base, struct ips_batch *batch)
{
    (void)base;
    unclaim(batch->stream);
}

static bool arm(struct ips_source *base)
{
    struct packet_source *source = (struct packet_source *)base;
    bool idle = true;

    for (struct lane *lane = source->lanes; idle && lane < source->lanes + source->lane_count;
         lane++) {
        if (claim(lane)) {
            idle = !ips_capture_has_packets(lane->ring);
            unclaim(lane);
        }
    }
    return idle;
}

static void add_stats(struct ips_source *base, struct ips_source_stats *stats)
{
    struct packet_source *source = (struct packet_source *)base;

    for (size_t i = 0; i < source->lane_count; i++) {
        ips_source_count_loss(base, IPS_LOSS_FULL, ips_capture_take_drops(&source->rings[i]));
        stats->backlog_bytes += ips_capture_backlog_bytes(&source->rings[i]);
    }
    stats->lost[IPS_LOSS_FULL] = base->lost[IPS_LOSS_FULL];
}

static void free_source(struct ips_source *base)
{
    struct packet_source *source = (struct packet_source *)base;

    for (size_t i = 0; i < source->lane_count; i++) {
        ips_lookahead_free(source->lanes[i].lookahead);
        ips_inspector_free(source->lanes[i].inspector);
        ips_capture_close(&source->rings[i]);
    }
    if (base->wake_fd >= 0)
        close(base->wake_fd);
    free(source->alerts);
    free(source);
}

static const struct ips_source_ops operations = {pull, release, arm, add_stats, free_source};

static int open_lanes(struct packet_source *source, const struct ips_ruleset *rules,
                      struct ips_inspector_limits limits)
{
    if ((source->base.wake_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return errno;
    if (!(source->alerts = calloc(IPS_PACKET_SOURCE_ALERTS, sizeof *source->alerts)))
        return ENOMEM;
    limits.flows /= source->lane_count;
    limits.buffer_bytes /= source->lane_count;
    for (size_t i = 0; i < source->lane_count; i++) {
        struct lane *lane = &source->lanes[i];

        lane->source = source;
        lane->preview.ring = lane->ring = &source->rings[i];
        if (!(lane->inspector = ips_inspector_new(rules, limits, &lane->counters, on_hit, lane)))
            return ENOMEM;
        if (epoll_ctl(source->base.wake_fd, EPOLL_CTL_ADD, lane->ring->fd,
                      &(struct epoll_event){.events = EPOLLIN}) < 0)
            return errno;
    }
    return 0;
}

struct ips_source *ips_packet_source_new(const int *fds, size_t ring_count,
                                         struct ips_capture_blocks blocks,
                                         const struct ips_ruleset *rules,
                                         struct ips_inspector_limits limits)
{
    if (!ring_count || ring_count > IPS_PACKET_SOURCE_MAX_RINGS) {
        errno = EINVAL;
        return NULL;
    }

    struct packet_source *source = aligned_alloc(_Alignof(struct packet_source), sizeof *source);
    if (!source)
        return NULL;
    *source = (struct packet_source){
        .base = {.ops = &operations, .wake_fd = -1},
        .lane_count = ring_count,
        .alerts_lock = PTHREAD_MUTEX_INITIALIZER,
    };

    int error = 0;
    for (size_t i = 0; i < ring_count; i++)
        source->rings[i].fd = -1;
    for (size_t i = 0; i < ring_count && !error; i++)
        error = ips_capture_map(&source->rings[i], fds[i], blocks);
    if (!error && !(error = open_lanes(source, rules, limits)))
        return &source->base;
    free_source(&source->base);
    errno = error;
    return NULL;
}

bool ips_packet_source_set_rules(struct ips_source *base, const struct ips_ruleset *rules)
{
    struct packet_source *source = (struct packet_source *)base;
    hs_scratch_t *scratches[IPS_PACKET_SOURCE_MAX_RINGS] = {0};

    for (size_t i = 0; rules->scratch && i < source->lane_count; i++) {
        if (hs_clone_scratch(rules->scratch, &scratches[i]) != HS_SUCCESS) {
            while (i)
                hs_free_scratch(scratches[--i]);
            return false;
        }
    }
    for (size_t i = 0; i < source->lane_count; i++) {
        struct lane *lane = &source->lanes[i];

        claim_for_change(lane);
        use_offload(lane, NULL);
        ips_inspector_set_rules(lane->inspector, rules, scratches[i]);
        unclaim(lane);
    }
    return true;
}

bool ips_packet_source_set_offload(struct ips_source *base, const struct ips_offload *offload)
{
    struct packet_source *source = (struct packet_source *)base;
    bool has_room = true;

    for (struct lane *lane = source->lanes; lane < source->lanes + source->lane_count; lane++) {
        claim_for_change(lane);
        has_room &= use_offload(lane, offload);
        unclaim(lane);
    }
    return has_room;
}

size_t ips_packet_source_take_alerts(struct ips_source *base, struct ips_alert *alerts, size_t most)
{
    struct packet_source *source = (struct packet_source *)base;
    size_t count = 0;

    pthread_mutex_lock(&source->alerts_lock);
    while (count < most && source->alerts_read < source->alerts_written)
        alerts[count++] = source->alerts[source->alerts_read++ % IPS_PACKET_SOURCE_ALERTS];
    pthread_mutex_unlock(&source->alerts_lock);
    return count;
}

void ips_packet_source_read_counts(struct ips_source *base, uint64_t *counts)
{
    struct packet_source *source = (struct packet_source *)base;

    for (int kind = 0; kind < IPS_COUNT_KINDS; kind++) {
        counts[kind] = 0;
        for (size_t i = 0; i < source->lane_count; i++)
            counts[kind] += source->lanes[i].counters.values[kind];
    }
}
