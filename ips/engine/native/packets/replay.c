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
    ips_inspector_free(replay->inspector);
    free(replay->hits);
    free(replay);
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
    do {
        size_t count = 0;

        while (count < replay->batch &&
               (own->status = ips_pcap_next(&replay->pcap, bytes, length, &own->used_bytes,
                                            &frames[count])) == IPS_PCAP_FRAME) {
            if (!ips_decode_knows_link(frames[count].link)) {
                own->unknown_link = frames[count].link;
                own->unknown_link_frames++;
            }
            prefetch_later_record(&frames[count++]);
        }
        ips_inspector_take(replay->inspector, frames, count);
    } while (own->status == IPS_PCAP_FRAME && own->hit_count < HITS_PER_CALL);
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
