/* What the device has found in one payload, in place of Hyperscan's search of it. */
#pragma once

#include "offload/slots.h"
#include "packets/ruleset.h"

/* python: begin */
/* The rules that have the same fast pattern. */
struct ips_literal_rules {
    uint32_t count;
    const uint32_t *signatures;
};

/* By the numbers that the device reports. */
struct ips_literals {
    const struct ips_ruleset *rules;
    const struct ips_literal_rules *items;
    uint32_t count;
};
/* python: end */

struct ips_findings {
    const uint8_t *payload; /* in the capture */
    uint32_t length;
    uint32_t start; /* of its copy, in the slot's text */
    const struct ips_slot *slot;
    const struct ips_literals *literals;
    bool is_used;
};

/*
 * Reports the same signatures as a scan of the bytes with the group's fast patterns. False if that
 * scan is still needed: the bytes are not in the payload, or hold more than the device could list.
 */
bool ips_findings_report(struct ips_findings *findings, const struct ips_group *group,
                         const uint8_t *bytes, uint32_t length, match_event_handler report,
                         void *context);
