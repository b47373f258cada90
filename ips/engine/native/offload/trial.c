#include "offload/trial.h"

#include "clock.h"
#include "packets/inspector.h"

struct sample {
    const uint8_t *bytes;
    uint32_t size;
    size_t count, taken, read;
};

static struct ips_frame frame_at(const struct sample *sample, size_t place)
{
    return (struct ips_frame){.bytes = sample->bytes + place * sample->size,
                              .length = sample->size,
                              .wire_length = sample->size,
                              .link = IPS_LINK_RAW};
}

static void rewind_sample(void *reader)
{
    struct sample *sample = reader;

    sample->read = sample->taken;
}

static bool read_sample(void *reader, struct ips_frame *frame)
{
    struct sample *sample = reader;

    if (sample->read == sample->count)
        return false;
    *frame = frame_at(sample, sample->read++);
    return true;
}

static int ignore(unsigned id, unsigned long long from, unsigned long long to, unsigned flags,
                  void *context)
{
    (void)id, (void)from, (void)to, (void)flags, (void)context;
    return 0;
}

static const struct ips_group *largest_group(const struct ips_ruleset *rules)
{
    const struct ips_group *largest = NULL;

    for (size_t i = 0; i < rules->groups.count; i++) {
        const struct ips_group *group = rules->groups.items[i];

        if (group->fast_patterns && (!largest || group->member_count > largest->member_count))
            largest = group;
    }
    return largest;
}

static void search(const struct ips_group *group, hs_scratch_t *scratch,
                   const struct ips_frame *frame)
{
    struct ips_packet packet;

    if (group && ips_decode(frame, &packet) == IPS_DECODED &&
        !(frame->findings &&
          ips_findings_report(frame->findings, group, packet.payload, packet.length, ignore, NULL)))
        ips_literal_set_scan(group->fast_patterns, scratch,
                             (struct ips_span){(const char *)packet.payload, packet.length}, ignore,
                             NULL);
}

static void search_all(const struct ips_group *group, hs_scratch_t *scratch, struct sample *sample,
                       struct ips_lookahead *lookahead)
{
    struct ips_queue queue = {rewind_sample, read_sample, sample, 0, SIZE_MAX, false};
    struct ips_frame frames[IPS_INSPECTOR_BATCH];

    while (sample->taken < sample->count) {
        size_t count = sample->count - sample->taken;

        count = count < IPS_INSPECTOR_BATCH ? count : IPS_INSPECTOR_BATCH;
        if (lookahead)
            count = ips_lookahead_await(lookahead, &queue, count);
        for (size_t i = 0; i < count; i++)
            frames[i] = frame_at(sample, sample->taken++);
        if (lookahead)
            ips_lookahead_attach(lookahead, frames, count);
        for (size_t i = 0; i < count; i++)
            search(group, scratch, &frames[i]);
    }
}

int64_t ips_trial_run(const struct ips_offload *offload, bool on_device, const uint8_t *bytes,
                      uint32_t size, size_t count)
{
    const struct ips_ruleset *rules = offload->literals.rules;
    clockid_t clock = on_device ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
    struct sample sample = {bytes, size, count, 0, 0};
    struct ips_offload insistent = *offload;
    hs_scratch_t *scratch = NULL;
    int64_t spent_ns = -1;

    insistent.policy.always = true;
    insistent.policy.patience_ns = IPS_FOREVER;

    struct ips_lookahead *lookahead = ips_lookahead_new(&insistent);
    if (lookahead &&
        (!rules->scratch || hs_clone_scratch(rules->scratch, &scratch) == HS_SUCCESS)) {
        int64_t began_ns = ips_clock_read_ns(clock);

        search_all(largest_group(rules), scratch, &sample, on_device ? lookahead : NULL);
        spent_ns = ips_clock_read_ns(clock) - began_ns;
    }
    ips_lookahead_free(lookahead);
    hs_free_scratch(scratch);
    return spent_ns;
}
