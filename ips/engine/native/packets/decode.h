/* From a captured frame to the fields that rules look at. Nothing here keeps state. */
#pragma once

#include "address.h"

/* Numbered as in capture files. */
enum ips_link {
    IPS_LINK_NULL = 0,
    IPS_LINK_ETHERNET = 1,
    IPS_LINK_RAW_BSD = 12,
    IPS_LINK_RAW = 101,
    IPS_LINK_LOOP = 108,
    IPS_LINK_LINUX_SLL = 113,
    IPS_LINK_IPV4 = 228,
    IPS_LINK_IPV6 = 229,
    IPS_LINK_LINUX_SLL2 = 276,
    IPS_LINK_STRIPPED = 0x10000, /* ours: the header is gone, and the frame has its ethertype */
};

/* Only a live capture knows. What the host itself sent is the one thing that nobody can forge. */
enum ips_direction {
    IPS_DIRECTION_UNKNOWN,
    IPS_INBOUND,
    IPS_OUTBOUND
};

enum ips_tcp_flag {
    IPS_TCP_FIN = 1,
    IPS_TCP_SYN = 2,
    IPS_TCP_RST = 4,
    IPS_TCP_ACK = 16,
    IPS_TCP_URG = 32,
};

struct ips_frame {
    const uint8_t *bytes;
    uint32_t length, wire_length;
    int64_t time_ns;
    uint64_t number;
    enum ips_link link;
    uint16_t ethertype;
    uint8_t direction;
    bool needs_checksum; /* it came in, and neither the card nor the kernel has checked it */
    struct ips_findings *findings; /* if a device has searched its payload */
};

struct ips_packet {
    struct ips_address source, destination;
    const uint8_t *payload;
    uint32_t length, missing; /* of the payload: what was captured, and what was cut off */
    int64_t time_ns;
    uint64_t number;
    uint32_t sequence, acknowledged;
    uint32_t fragment_id;
    uint16_t fragment_offset;
    uint16_t source_port, destination_port, window, urgent_end;
    uint8_t window_scale; /* in a SYN */
    uint8_t protocol, direction, tcp_flags, icmp_type, icmp_code;
    bool ipv6, more_fragments, needs_checksum;
    bool reassembled;
    bool discarded; /* the host's own stack will not take it, so it must not change a flow */
};

enum ips_decoded {
    IPS_DECODED,
    IPS_DECODED_FRAGMENT, /* the payload is the fragment's data */
    IPS_DECODED_NOT_IP,
    IPS_DECODED_MALFORMED,
    IPS_DECODED_CUT_SHORT, /* the capture ends within the headers */
    IPS_DECODED_BAD_CHECKSUM,
};

bool ips_decode_knows_link(uint32_t link);
enum ips_decoded ips_decode(const struct ips_frame *frame, struct ips_packet *packet);
/* Goes on where the payload is a whole datagram that was put together from fragments. */
enum ips_decoded ips_decode_datagram(struct ips_packet *packet);
/* The UDP packet that an ICMP "port unreachable" quotes. False for any other packet. */
bool ips_decode_refused_udp(const struct ips_packet *icmp, struct ips_packet *quoted);

static inline uint16_t ips_big_16(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

static inline uint32_t ips_big_32(const uint8_t *bytes)
{
    return (uint32_t)ips_big_16(bytes) << 16 | ips_big_16(bytes + 2);
}
