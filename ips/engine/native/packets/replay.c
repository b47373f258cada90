#include "packets/replay.h"

#include "prefetch.h"

#include <stdlib.h>

#define HITS_PER_CALL 2048 /* more are kept where one batch gives more */

struct ips_replay {
    struct ips_inspector *inspector;
    struct ips_counters counters;
    struct ips_replay_result result;
    struct ips_alert *hits;
    size_t hit_capacity, batch;
    struct ips_pcap pcap;
    struct ips_lookahead *lookahead;
    /* What the lookahead reads, during a call. */
    const uint8_t *bytes;
    size_t length, previewed_bytes;
    struct ips_pcap preview;
};

static void keep_hit(void *context, const struct ips_alert *hit, const char *label)
{
    struct ips_replay *replay = context;

    (void)label;
    if (replay->result.hit_count == replay->hit_capacity) {
        size_t capacity = 2 * (replay->hit_capacity ? replay->hit_capacity : HITS_PER_CALL);
        struct ips_alert *hits = reallocarray(replay->hits, capacity, sizeof *hits);

        if (!hits) {
            replay->result.out_of_memory = true;
            return;
        }
        replay->result.hits = replay->hits = hits;
        replay->hit_capacity = capacity;
    }
    replay->hits[replay->result.hit_count++] = *hit;
}

struct ips_replay *ips_replay_new(const struct ips_ruleset *rules,
                                  struct ips_inspector_limits limits, size_t batch)
{
    struct ips_replay *replay = calloc(1, sizeof *replay);

    if (!replay)
        return NULL;
    replay->batch = batch && batch < IPS_INSPECTOR_BATCH ? batch : IPS_INSPECTOR_BATCH;
    replay->inspector = ips_inspector_new(rules, limits, &replay->counters, keep_hit, replay);
    if (replay->inspector)
        return replay;
    free(replay);
    return NULL;
}

void ips_replay_free(struct ips_replay *replay)
{
    ips_lookahead_free(replay->lookahead);
    ips_inspector_free(replay->inspector);
    free(replay->hits);
    free(replay);
}

bool ips_replay_set_offload(struct ips_replay *replay, const struct ips_offload *offload)
{
    return ips_lookahead_replace(&replay->lookahead, offload);
}

static void rewind_preview(void *reader)
{
    struct ips_replay *replay = reader;

    ips_pcap_copy(&replay->preview, &replay->pcap);
    replay->previewed_bytes = replay->result.used_bytes;
}

static bool read_preview(void *reader, struct ips_frame *frame)
{
    struct ips_replay *replay = reader;

    return ips_pcap_next(&replay->preview, replay->bytes, replay->length, &replay->previewed_bytes,
                         frame) == IPS_PCAP_FRAME;
}

/* How many frames to take next. The rest of the bytes at hand are the queue. */
static size_t await_findings(struct ips_replay *replay)
{
    size_t waiting_bytes = replay->length - replay->result.used_bytes;
    struct ips_queue queue = {rewind_preview, read_preview, replay, waiting_bytes, SIZE_MAX, false};

    return ips_lookahead_await(replay->lookahead, &queue, replay->batch);
}

/* Each record says where the next begins. Long ones mostly come in runs of one size. */
static void prefetch_later_record(const struct ips_frame *frame)
{
    const size_t header_bytes = 16, ahead = 8;
    uintptr_t later = (uintptr_t)frame->bytes + ahead * (frame->length + header_bytes);

    ips_prefetch_range((const void *)(later - header_bytes), 128);
}

void ips_replay_feed(struct ips_replay *replay, const uint8_t *bytes, size_t length,
                     struct ips_replay_result *result)
{
    struct ips_replay_result *own = &replay->result;
    struct ips_frame frames[IPS_INSPECTOR_BATCH];

    own->used_bytes = own->hit_count = 0;
    replay->bytes = bytes;
    replay->length = length;
    do {
        size_t count = 0, most = replay->lookahead ? await_findings(replay) : replay->batch;

        while (count < most &&
               (own->status = ips_pcap_next(&replay->pcap, bytes, length, &own->used_bytes,
                                            &frames[count])) == IPS_PCAP_FRAME) {
            if (!ips_decode_knows_link(frames[count].link)) {
                own->unknown_link = frames[count].link;
                own->unknown_link_frames++;
            }
            prefetch_later_record(&frames[count++]);
        }
        if (replay->lookahead)
            ips_lookahead_attach(replay->lookahead, frames, count);
        ips_inspector_take(replay->inspector, frames, count);
    } while (own->status == IPS_PCAP_FRAME && own->hit_count < HITS_PER_CALL);
    if (replay->lookahead)
        ips_lookahead_forget(replay->lookahead);
    *result = *own;
}

void ips_replay_next_file(struct ips_replay *replay)
{
    memset(&replay->pcap, 0, sizeof replay->pcap);
    replay->result.unknown_link_frames = 0;
}

void ips_replay_finish(struct ips_replay *replay, struct ips_replay_result *result)
{
    replay->result.used_bytes = replay->result.hit_count = 0;
    ips_inspector_finish(replay->inspector);
    *result = replay->result;
}

void ips_replay_read_counts(const struct ips_replay *replay, uint64_t *counts)
{
    for (int kind = 0; kind < IPS_COUNT_KINDS; kind++)
        counts[kind] = replay->counters.values[kind];
}
