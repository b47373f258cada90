/* Decides whether one rule matches one message, and what follows if it does. */
#pragma once

#include "offload/findings.h"
#include "packets/alert.h"
#include "packets/budget.h"
#include "packets/checks.h"
#include "packets/flows.h"

#define IPS_DETECTOR_PART_BYTES 65536

/* One thread's means of applying rules. */
struct ips_detector {
    const struct ips_ruleset *rules;
    struct ips_counters *counters;
    ips_alert_handler *on_hit;
    void *context;
    uint64_t flow_base; /* makes flow numbers differ between inspectors */
    struct ips_budget budget;
    size_t flowbit_bytes; /* within the budget */
    hs_scratch_t *scratch;
    struct ips_findings *findings; /* in the packet at hand, or NULL */
    struct ips_checker checker;
    uint8_t parts[IPS_PARTS][IPS_DETECTOR_PART_BYTES]; /* for those that have to be made */
};

/* The packet that a message ends with so far, and its standing in its flow. */
struct ips_subject {
    struct ips_packet packet;
    struct ips_flow *flow; /* NULL for what is not TCP or UDP */
    uint8_t traits;
    bool verified;   /* its sender is a remote client, and cannot be forged */
    bool is_relayed; /* its source is the client that a trusted proxy has named */
};

bool ips_detector_is_proxy(const struct ips_detector *detector, const struct ips_address *address);

/* Everything but the payload and the flowbits. */
bool ips_detector_selects(const struct ips_detector *detector,
                          const struct ips_signature *signature, const struct ips_subject *subject);
bool ips_detector_bits_hold(const struct ips_signature *signature, const struct ips_flow *flow);
bool ips_detector_payload_matches(struct ips_detector *detector,
                                  const struct ips_signature *signature,
                                  const struct ips_view views[IPS_PARTS]);
void ips_detector_fire(struct ips_detector *detector, const struct ips_signature *signature,
                       const struct ips_subject *subject, const struct ips_view views[IPS_PARTS]);

/* `probe` went to a port that turned out to be closed. */
void ips_detector_note_closed_port(struct ips_detector *detector, const struct ips_packet *probe);

void ips_detector_clear_bits(struct ips_detector *detector, struct ips_flow *flow);
