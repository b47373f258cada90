#include "packets/decode.h"

#include <linux/if_ether.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

static uint64_t sum_words(const uint8_t *bytes, size_t length, uint64_t sum)
{
    uint32_t word;

    for (; length >= sizeof word; bytes += sizeof word, length -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        sum += word;
    }
    word = 0;
    memcpy(&word, bytes, length);
    return sum + word;
}

/* In ones' complement, a right checksum makes everything add up to a multiple of 0xffff. */
static bool adds_up(uint64_t sum)
{
    return sum % 0xffff == 0;
}

static bool transport_checksum_holds(const struct ips_packet *packet)
{
    size_t skip = packet->ipv6 ? 0 : 12;
    uint64_t sum = (uint64_t)htonl(packet->length) + htonl(packet->protocol);

    if (!packet->needs_checksum || packet->missing)
        return true;
    sum = sum_words(packet->source.bytes + skip, 16 - skip, sum);
    sum = sum_words(packet->destination.bytes + skip, 16 - skip, sum);
    return adds_up(sum_words(packet->payload, packet->length, sum));
}

static void advance(struct ips_packet *packet, uint32_t bytes)
{
    packet->payload += bytes;
    packet->length -= bytes;
}

/* Why there are not `bytes` bytes to read. */
static enum ips_decoded lacks(const struct ips_packet *packet, uint32_t bytes)
{
    return bytes - packet->length <= packet->missing ? IPS_DECODED_CUT_SHORT
                                                     : IPS_DECODED_MALFORMED;
}

/* Drops the link's padding. False if the header claims more than was on the wire. */
static bool limit(struct ips_packet *packet, uint32_t claimed)
{
    if (claimed <= packet->length) {
        packet->length = claimed;
        packet->missing = 0;
    } else if (claimed - packet->length <= packet->missing) {
        packet->missing = claimed - packet->length;
    } else {
        return false;
    }
    return true;
}

static uint8_t window_scale(const uint8_t *options, uint32_t length)
{
    for (uint32_t at = 0; at + 3 <= length && options[at] != TCPOPT_EOL;) {
        if (options[at] == TCPOPT_WINDOW)
            return options[at + 2] < TCP_MAX_WINSHIFT ? options[at + 2] : TCP_MAX_WINSHIFT;
        at += options[at] == TCPOPT_NOP || !options[at + 1] ? 1 : options[at + 1];
    }
    return 0;
}

static enum ips_decoded decode_transport(struct ips_packet *packet)
{
    const uint8_t *header = packet->payload;
    uint32_t header_bytes = 8;

    switch (packet->protocol) {
    case IPPROTO_TCP:
        if (packet->length < 20)
            return lacks(packet, 20);
        header_bytes = (header[12] >> 4) * 4;
        if (header_bytes < 20)
            return IPS_DECODED_MALFORMED;
        if (packet->length < header_bytes)
            return lacks(packet, header_bytes);
        if (!transport_checksum_holds(packet))
            return IPS_DECODED_BAD_CHECKSUM;
        packet->sequence = ips_big_32(header + 4);
        packet->acknowledged = ips_big_32(header + 8);
        packet->tcp_flags = header[13];
        packet->urgent_end = header[13] & IPS_TCP_URG ? ips_big_16(header + 18) : 0;
        packet->window = ips_big_16(header + 14);
        if (packet->tcp_flags & IPS_TCP_SYN)
            packet->window_scale = window_scale(header + 20, header_bytes - 20);
        break;
    case IPPROTO_UDP:
        if (packet->length < header_bytes)
            return lacks(packet, header_bytes);
        if (ips_big_16(header + 4) < header_bytes || !limit(packet, ips_big_16(header + 4)))
            return IPS_DECODED_MALFORMED;
        if (ips_big_16(header + 6) && !transport_checksum_holds(packet))
            return IPS_DECODED_BAD_CHECKSUM;
        break;
    case IPPROTO_ICMP:
    case IPPROTO_ICMPV6:
        if (packet->length < 4)
            return lacks(packet, 4);
        packet->icmp_type = header[0];
        packet->icmp_code = header[1];
        advance(packet, packet->length < header_bytes ? packet->length : header_bytes);
        return IPS_DECODED;
    default:
        return IPS_DECODED;
    }
    packet->source_port = ips_big_16(header);
    packet->destination_port = ips_big_16(header + 2);
    advance(packet, header_bytes);
    return IPS_DECODED;
}

static enum ips_decoded skip_ipv6_extensions(struct ips_packet *packet)
{
    for (;;) {
        const uint8_t *header = packet->payload;
        uint8_t kind = packet->protocol;
        uint32_t bytes = 8;

        if (kind != IPPROTO_HOPOPTS && kind != IPPROTO_ROUTING && kind != IPPROTO_DSTOPTS &&
            kind != IPPROTO_AH && kind != IPPROTO_FRAGMENT)
            return IPS_DECODED;
        if (packet->length < bytes)
            return lacks(packet, bytes);
        if (kind != IPPROTO_FRAGMENT)
            bytes += header[1] * (kind == IPPROTO_AH ? 4 : 8);
        if (packet->length < bytes)
            return lacks(packet, bytes);
        packet->protocol = header[0];
        advance(packet, bytes);
        if (kind == IPPROTO_FRAGMENT && ips_big_16(header + 2) & 0xfff9) {
            packet->fragment_offset = ips_big_16(header + 2) & 0xfff8;
            packet->more_fragments = header[3] & 1;
            packet->fragment_id = ips_big_32(header + 4);
            return packet->reassembled ? IPS_DECODED_MALFORMED : IPS_DECODED_FRAGMENT;
        }
    }
}

/* A length of zero is what segmentation offload leaves, and means the whole frame. */
static bool is_offloaded(const struct ips_packet *packet, uint32_t claimed)
{
    return !claimed && (packet->direction != IPS_INBOUND || packet->length > UINT16_MAX);
}

static enum ips_decoded decode_ipv4(struct ips_packet *packet)
{
    const uint8_t *header = packet->payload;

    if (packet->length < 20)
        return lacks(packet, 20);

    uint32_t header_bytes = (header[0] & 15) * 4, total = ips_big_16(header + 2);
    if (header[0] >> 4 != 4 || header_bytes < 20 ||
        (!is_offloaded(packet, total) && !limit(packet, total)))
        return IPS_DECODED_MALFORMED;
    if (packet->length < header_bytes)
        return lacks(packet, header_bytes);
    if (packet->direction == IPS_INBOUND && !adds_up(sum_words(header, header_bytes, 0)))
        return IPS_DECODED_BAD_CHECKSUM;
    packet->source = ips_address_from_ipv4(header + 12);
    packet->destination = ips_address_from_ipv4(header + 16);
    packet->protocol = header[9];
    advance(packet, header_bytes);
    if (!(ips_big_16(header + 6) & 0x3fff))
        return IPS_DECODED;
    packet->fragment_id = ips_big_16(header + 4);
    packet->fragment_offset = (ips_big_16(header + 6) & 0x1fff) * 8;
    packet->more_fragments = header[6] & 0x20;
    return IPS_DECODED_FRAGMENT;
}

static enum ips_decoded decode_ipv6(struct ips_packet *packet)
{
    const uint8_t *header = packet->payload;

    if (packet->length < 40)
        return lacks(packet, 40);

    uint32_t claimed = ips_big_16(header + 4);
    if (header[0] >> 4 != 6 || (!is_offloaded(packet, claimed) && !limit(packet, 40 + claimed)))
        return IPS_DECODED_MALFORMED;
    memcpy(packet->source.bytes, header + 8, 16);
    memcpy(packet->destination.bytes, header + 24, 16);
    /* These are never valid on the wire, and would pass for somebody's IPv4 address. */
    if (ips_address_is_ipv4(&packet->source) || ips_address_is_ipv4(&packet->destination))
        return IPS_DECODED_MALFORMED;
    packet->ipv6 = true;
    packet->protocol = header[6];
    advance(packet, 40);
    return skip_ipv6_extensions(packet);
}

struct link_header {
    int8_t bytes;        /* -1: not a link that is known */
    int8_t ethertype_at; /* -1: the IP header's version tells */
};

static struct link_header link_header(uint32_t link)
{
    switch (link) {
    case IPS_LINK_ETHERNET:
        return (struct link_header){14, 12};
    case IPS_LINK_LINUX_SLL:
        return (struct link_header){16, 14};
    case IPS_LINK_LINUX_SLL2:
        return (struct link_header){20, 0};
    case IPS_LINK_NULL:
    case IPS_LINK_LOOP:
        return (struct link_header){4, -1};
    case IPS_LINK_RAW:
    case IPS_LINK_RAW_BSD:
    case IPS_LINK_IPV4:
    case IPS_LINK_IPV6:
        return (struct link_header){0, -1};
    default:
        return (struct link_header){-1, -1};
    }
}

bool ips_decode_knows_link(uint32_t link)
{
    return link_header(link).bytes >= 0;
}

static enum ips_decoded decode_network(const struct ips_frame *frame, struct ips_packet *packet)
{
    uint16_t ethertype = frame->ethertype;

    if (frame->link != IPS_LINK_STRIPPED) {
        struct link_header header = link_header(frame->link);

        if (header.bytes < 0)
            return IPS_DECODED_NOT_IP;
        if (packet->length <= (uint32_t)header.bytes)
            return lacks(packet, header.bytes + 1);
        if (header.ethertype_at >= 0)
            ethertype = ips_big_16(frame->bytes + header.ethertype_at);
        else
            ethertype = frame->bytes[header.bytes] >> 4 == 6 ? ETH_P_IPV6 : ETH_P_IP;
        advance(packet, header.bytes);
    }
    while (ethertype == ETH_P_8021Q || ethertype == ETH_P_8021AD || ethertype == ETH_P_QINQ1) {
        if (packet->length < 4)
            return lacks(packet, 4);
        ethertype = ips_big_16(packet->payload + 2);
        advance(packet, 4);
    }
    if (ethertype == ETH_P_IP)
        return decode_ipv4(packet);
    return ethertype == ETH_P_IPV6 ? decode_ipv6(packet) : IPS_DECODED_NOT_IP;
}

enum ips_decoded ips_decode(const struct ips_frame *frame, struct ips_packet *packet)
{
    *packet = (struct ips_packet){
        .payload = frame->bytes,
        .length = frame->length,
        .missing = frame->wire_length > frame->length ? frame->wire_length - frame->length : 0,
        .time_ns = frame->time_ns,
        .number = frame->number,
        .direction = frame->direction,
        .needs_checksum = frame->needs_checksum,
    };
    enum ips_decoded decoded = decode_network(frame, packet);
    return decoded == IPS_DECODED ? decode_transport(packet) : decoded;
}

enum ips_decoded ips_decode_datagram(struct ips_packet *packet)
{
    packet->reassembled = true;
    packet->needs_checksum = packet->direction == IPS_INBOUND;

    enum ips_decoded decoded = packet->ipv6 ? skip_ipv6_extensions(packet) : IPS_DECODED;
    return decoded == IPS_DECODED ? decode_transport(packet) : decoded;
}

bool ips_decode_refused_udp(const struct ips_packet *icmp, struct ips_packet *quoted)
{
    bool refusal =
        icmp->protocol == IPPROTO_ICMP
            ? icmp->icmp_type == 3 && icmp->icmp_code == 3
            : icmp->protocol == IPPROTO_ICMPV6 && icmp->icmp_type == 1 && icmp->icmp_code == 4;
    struct ips_frame frame = {
        .bytes = icmp->payload,
        .length = icmp->length,
        .wire_length = 2 * UINT16_MAX, /* a quote is cut short */
        .time_ns = icmp->time_ns,
        .number = icmp->number,
        .link = IPS_LINK_RAW,
    };

    return refusal && ips_decode(&frame, quoted) == IPS_DECODED &&
           quoted->protocol == IPPROTO_UDP &&
           memcmp(&quoted->source, &icmp->destination, sizeof quoted->source) == 0;
}
