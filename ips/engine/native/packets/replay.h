/* An inspector that is fed a capture file, and keeps its hits for the caller to fetch. */
#pragma once

#include "offload/lookahead.h"
#include "packets/inspector.h"
#include "packets/pcap.h"

/* python: begin */
struct ips_replay;

struct ips_replay_result {
    enum ips_pcap_status status; /* IPS_PCAP_FRAME: there is more in these bytes, so call again */
    size_t used_bytes;
    const struct ips_alert *hits; /* until the next call */
    size_t hit_count;
    uint64_t unknown_link_frames; /* in the file so far */
    uint32_t unknown_link;
    bool out_of_memory;
};

/* The rules must outlive it. `batch` is at most IPS_INSPECTOR_BATCH. */
struct ips_replay *ips_replay_new(const struct ips_ruleset *rules,
                                  struct ips_inspector_limits limits, size_t batch);
void ips_replay_free(struct ips_replay *replay);

/* Of the same rules, or NULL. False when out of memory. */
bool ips_replay_set_offload(struct ips_replay *replay, const struct ips_offload *offload);

/* The bytes go on from those that were used last time. */
void ips_replay_feed(struct ips_replay *replay, const uint8_t *bytes, size_t length,
                     struct ips_replay_result *result);
/* The next bytes start another file. Flows go on, and packets are numbered from 1 again. */
void ips_replay_next_file(struct ips_replay *replay);
void ips_replay_finish(struct ips_replay *replay, struct ips_replay_result *result);
/* Fills IPS_COUNT_KINDS values. */
void ips_replay_read_counts(const struct ips_replay *replay, uint64_t *counts);
/* python: end */
