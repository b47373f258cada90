/*
 * The whole pipeline, for one thread at a time: decoding, fragments, flows, reassembly and rules.
 * It does no I/O and reads no clock.
 */
#pragma once

#include "packets/alert.h"
#include "packets/counters.h"
#include "packets/decode.h"
#include "packets/ruleset.h"

/* python: begin */
/* So many packets have their flows fetched from memory together. */
#define IPS_INSPECTOR_BATCH 32

struct ips_inspector_limits {
    size_t flows, buffer_bytes;
};
/* python: end */

struct ips_inspector;

/* The rules and the counters must outlive it. Returns NULL when out of memory. */
struct ips_inspector *ips_inspector_new(const struct ips_ruleset *rules,
                                        struct ips_inspector_limits limits,
                                        struct ips_counters *counters, ips_alert_handler *on_hit,
                                        void *context);
/* Reports no more hits. */
void ips_inspector_free(struct ips_inspector *inspector);

/* At most IPS_INSPECTOR_BATCH. Nothing points into the frames afterwards. */
void ips_inspector_take(struct ips_inspector *inspector, const struct ips_frame *frames,
                        size_t count);
/* Time passes, although no packet comes. */
void ips_inspector_tick(struct ips_inspector *inspector, int64_t now_ns);
/* There will be no more packets: decides all that was put off. */
void ips_inspector_finish(struct ips_inspector *inspector);

/*
 * Connections stay verified; unfinished messages and flowbits are dropped. `scratch` is a clone of
 * the rules' own, and now belongs to the inspector.
 */
void ips_inspector_set_rules(struct ips_inspector *inspector, const struct ips_ruleset *rules,
                             hs_scratch_t *scratch);
