#pragma once

#include "address.h"

/* python: begin */
#define IPS_PORTSCAN_GID 122
#define IPS_PORTSCAN_SID 1

/* A rule has matched. If anybody is to blame, it is the source. */
struct ips_alert {
    struct ips_address source, destination;
    int64_t time_ns;
    uint64_t packet, flow;
    uint32_t gid, sid;
    uint16_t source_port, destination_port;
    uint8_t protocol, icmp_type, icmp_code;
    bool to_server;
    bool is_logged, is_failure;
    uint8_t method_length, uri_length; /* both are cut to fit */
    char method[16], uri[164];
};
/* python: end */

/* `label` is the rule's. */
typedef void ips_alert_handler(void *context, const struct ips_alert *hit, const char *label);

#define IPS_ALERT_TEXT_BYTES 512

/* One line of evidence. Writes at most IPS_ALERT_TEXT_BYTES, and returns the length. */
size_t ips_alert_describe(const struct ips_alert *hit, const char *label, char *text);
