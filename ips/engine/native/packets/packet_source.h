/*
 * An interface as a source. Each capture ring is a stream with an inspector of its own. Hits that
 * may ban become the batch's failures, and alerts wait in a bounded queue.
 */
#pragma once

#include "packets/capture.h"
#include "packets/inspector.h"
#include "sources/source.h"

/* python: begin */
#define IPS_PACKET_SOURCE_MAX_RINGS 64
#define IPS_PACKET_SOURCE_ALERTS 16384

/* The rings share the limits. The rules must outlive their use. NULL, with errno, on failure. */
struct ips_source *ips_packet_source_new(const int *fds, size_t ring_count,
                                         struct ips_capture_blocks blocks,
                                         const struct ips_ruleset *rules,
                                         struct ips_inspector_limits limits);

/*
 * On success nothing uses the old rules any more, or their offload. False when out of memory, with
 * nothing changed.
 */
bool ips_packet_source_set_rules(struct ips_source *source, const struct ips_ruleset *rules);
/* Of the rules in use, or NULL. Nothing uses the old one any more. False when out of memory. */
bool ips_packet_source_set_offload(struct ips_source *source, const struct ips_offload *offload);

size_t ips_packet_source_take_alerts(struct ips_source *source, struct ips_alert *alerts,
                                     size_t most);
/* Fills IPS_COUNT_KINDS values. */
void ips_packet_source_read_counts(struct ips_source *source, uint64_t *counts);
/* python: end */
