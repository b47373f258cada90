#include "packets/candidates.h"

struct scan {
    struct ips_candidates *candidates;
    struct ips_detector *detector;
    int64_t found_by;
};

static void arm(const struct scan *scan, uint32_t signature)
{
    struct ips_buffer *items = &scan->candidates->items;
    struct ips_candidate *all = ips_candidates_begin(scan->candidates);
    size_t count = ips_candidates_count(scan->candidates), at = 0;

    for (size_t end = count; at < end;) {
        size_t middle = (at + end) / 2;

        if (all[middle].signature < signature)
            at = middle + 1;
        else
            end = middle;
    }
    if (at == count || all[at].signature != signature) {
        if (!ips_buffer_reserve(items, &scan->detector->budget, items->length + sizeof *all)) {
            ips_count(scan->detector->counters, IPS_COUNT_BUFFER_EVICTIONS);
            return;
        }
        all = ips_candidates_begin(scan->candidates);
        memmove(&all[at + 1], &all[at], (count - at) * sizeof *all);
        all[at] = (struct ips_candidate){.signature = signature};
        items->length += sizeof *all;
    }
    all[at].armed = scan->candidates->any_armed = true;
    if (all[at].found_by < scan->found_by)
        all[at].found_by = scan->found_by;
}

static int on_pattern(unsigned id, unsigned long long from, unsigned long long to, unsigned flags,
                      void *scan)
{
    (void)from, (void)to, (void)flags;
    arm(scan, id);
    return 0;
}

void ips_candidates_scan(struct ips_candidates *candidates, struct ips_detector *detector,
                         const struct ips_group *group, const uint8_t *bytes, size_t length,
                         int64_t message_length)
{
    struct scan scan = {candidates, detector, message_length};

    if (group->fast_patterns && length)
        ips_literal_set_scan(group->fast_patterns, detector->scratch,
                             (struct ips_span){(const char *)bytes, length}, on_pattern, &scan);
}

bool ips_candidates_take_findings(struct ips_candidates *candidates, struct ips_detector *detector,
                                  const struct ips_group *group, const uint8_t *bytes,
                                  size_t length, int64_t message_length)
{
    struct scan scan = {candidates, detector, message_length};

    return group->fast_patterns &&
           ips_findings_report(detector->findings, group, bytes, length, on_pattern, &scan);
}

void ips_candidates_add_unfiltered(struct ips_candidates *candidates, struct ips_detector *detector,
                                   const struct ips_group *group)
{
    struct scan scan = {candidates, detector, INT64_MAX};

    for (uint32_t i = 0; i < group->unfiltered_count; i++)
        arm(&scan, group->unfiltered[i]);
}

void ips_candidates_prune(struct ips_candidates *candidates, int64_t first_held)
{
    struct ips_candidate *all = ips_candidates_begin(candidates);
    size_t kept = 0;

    for (size_t i = 0; i < ips_candidates_count(candidates); i++)
        if (all[i].found_by > first_held || all[i].spent_to > first_held)
            all[kept++] = all[i];
    candidates->items.length = kept * sizeof *all;
}
