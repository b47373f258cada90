/*
 * Follows handshakes and sequence numbers. A flow is established only once its client has echoed
 * the server's random number, which proves that the client receives at the address it claims.
 */
#pragma once

#include "packets/flows.h"

enum ips_segment {
    IPS_SEGMENT_FITS,
    IPS_SEGMENT_SYN,     /* one that starts nothing yet, or a repeat */
    IPS_SEGMENT_OPENS,   /* the server accepts a new connection: call ips_tcp_open */
    IPS_SEGMENT_REFUSES, /* a reset in answer to a probe: the port is closed */
    IPS_SEGMENT_STRAY,   /* its numbers do not belong to the flow, which is left as it was */
};

enum ips_segment ips_tcp_track(struct ips_flow *flow, uint8_t side,
                               const struct ips_packet *packet);
/* The flow must hold nothing of an earlier connection. */
void ips_tcp_open(struct ips_flow *flow, uint8_t server, const struct ips_packet *packet);
