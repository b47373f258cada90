#include "packets/pcap.h"

#include "clock.h"

#define MAGIC_MICROSECONDS 0xa1b2c3d4
#define MAGIC_NANOSECONDS 0xa1b23c4d
#define MAGIC_BYTE_ORDER 0x1a2b3c4d
#define SECONDS_MAX INT64_C(8000000000) /* leaves room for sums of times in nanoseconds */

enum block_type {
    BLOCK_INTERFACE = 1,
    BLOCK_OLD_PACKET = 2,
    BLOCK_SIMPLE_PACKET = 3,
    BLOCK_PACKET = 6,
    BLOCK_SECTION = 0x0a0d0d0a,
};

enum interface_option {
    OPTION_RESOLUTION = 9,
    OPTION_OFFSET = 14
};

static uint64_t read_number(const struct ips_pcap *pcap, const uint8_t *bytes, size_t width)
{
    uint64_t number = 0;

    memcpy(&number, bytes, width);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    return pcap->swapped ? __builtin_bswap64(number) : number >> (64 - 8 * width);
#else
    return pcap->swapped ? __builtin_bswap64(number) >> (64 - 8 * width) : number;
#endif
}

static uint32_t word(const struct ips_pcap *pcap, const uint8_t *bytes)
{
    return read_number(pcap, bytes, 4);
}

/* Sets the byte order by a magic number. */
static bool has_magic(struct ips_pcap *pcap, const uint8_t *bytes, uint32_t magic)
{
    pcap->swapped = false;
    pcap->swapped = word(pcap, bytes) != magic;
    return word(pcap, bytes) == magic;
}

static void set_time(struct ips_pcap *pcap, const struct ips_pcap_interface *interface,
                     uint64_t seconds, uint64_t ticks)
{
    __int128 total = (__int128)seconds + interface->offset_seconds;
    uint64_t rate = interface->ticks_per_second;
    int64_t fraction_ns = rate == 1000000
                              ? ticks * 1000
                              : (uint64_t)((unsigned __int128)ticks * IPS_NS_PER_SECOND / rate);

    total = total < 0 ? 0 : total > SECONDS_MAX ? SECONDS_MAX : total;
    pcap->last_time_ns = total * IPS_NS_PER_SECOND + fraction_ns;
}

static void fill(struct ips_pcap *pcap, uint32_t link, const uint8_t *bytes, uint32_t length,
                 uint32_t wire_length, struct ips_frame *frame)
{
    *frame = (struct ips_frame){
        .bytes = bytes,
        .length = length,
        .wire_length = wire_length > length ? wire_length : length,
        .time_ns = pcap->last_time_ns,
        .number = ++pcap->frames,
        .link = link,
    };
}

static enum ips_pcap_status next_record(struct ips_pcap *pcap, const uint8_t *bytes, size_t length,
                                        size_t *at, struct ips_frame *frame)
{
    const uint8_t *record = bytes + *at;

    if (length - *at < 16)
        return IPS_PCAP_NEEDS_MORE;

    uint32_t captured = word(pcap, record + 8);
    if (captured > IPS_PCAP_RECORD_MAX_BYTES - 16)
        return IPS_PCAP_DAMAGED;
    if (length - *at - 16 < captured)
        return IPS_PCAP_NEEDS_MORE;
    set_time(pcap, pcap->interfaces, word(pcap, record), word(pcap, record + 4));
    fill(pcap, pcap->interfaces->link, record + 16, captured, word(pcap, record + 12), frame);
    *at += 16 + captured;
    return IPS_PCAP_FRAME;
}

static bool read_interface(struct ips_pcap *pcap, const uint8_t *body, size_t length)
{
    if (length < 8 || pcap->interface_count == IPS_PCAP_INTERFACES)
        return false;

    struct ips_pcap_interface *interface = &pcap->interfaces[pcap->interface_count++];
    *interface = (struct ips_pcap_interface){read_number(pcap, body, 2), 1000000, 0};
    for (size_t at = 8; at + 4 <= length;) {
        uint32_t code = read_number(pcap, body + at, 2), size = read_number(pcap, body + at + 2, 2);
        const uint8_t *value = body + at + 4;

        if ((at += 4 + ((size + 3) & ~3u)) > length)
            break;
        if (code == OPTION_OFFSET && size == 8)
            interface->offset_seconds = read_number(pcap, value, 8);
        if (code != OPTION_RESOLUTION || size != 1)
            continue;
        interface->ticks_per_second = 1;
        for (int power = *value & 0x7f; power; power--)
            if (__builtin_mul_overflow(interface->ticks_per_second, *value & 0x80 ? 2 : 10,
                                       &interface->ticks_per_second))
                return false;
    }
    return true;
}

static bool read_packet(struct ips_pcap *pcap, uint32_t type, const uint8_t *body, size_t length,
                        struct ips_frame *frame)
{
    if (length < (type == BLOCK_SIMPLE_PACKET ? 4 : 20) || !pcap->interface_count)
        return false;
    if (type == BLOCK_SIMPLE_PACKET) {
        uint32_t wire_length = word(pcap, body);

        fill(pcap, pcap->interfaces->link, body + 4,
             wire_length < length - 4 ? wire_length : length - 4, wire_length, frame);
        return true;
    }

    uint32_t number = type == BLOCK_PACKET ? word(pcap, body) : read_number(pcap, body, 2);
    uint64_t ticks = (uint64_t)word(pcap, body + 4) << 32 | word(pcap, body + 8);
    if (number >= pcap->interface_count || word(pcap, body + 12) > length - 20)
        return false;

    const struct ips_pcap_interface *interface = &pcap->interfaces[number];
    set_time(pcap, interface, ticks / interface->ticks_per_second,
             ticks % interface->ticks_per_second);
    fill(pcap, interface->link, body + 20, word(pcap, body + 12), word(pcap, body + 16), frame);
    return true;
}

static enum ips_pcap_status next_block(struct ips_pcap *pcap, const uint8_t *bytes, size_t length,
                                       size_t *at, struct ips_frame *frame)
{
    while (length - *at >= 12) {
        const uint8_t *block = bytes + *at, *body = block + 8;
        uint32_t type = word(pcap, block);

        if (type == BLOCK_SECTION && !has_magic(pcap, body, MAGIC_BYTE_ORDER))
            return IPS_PCAP_DAMAGED;

        uint32_t size = word(pcap, block + 4);
        if (size < (type == BLOCK_SECTION ? 28 : 12) || size % 4 ||
            size > IPS_PCAP_RECORD_MAX_BYTES)
            return IPS_PCAP_DAMAGED;
        if (length - *at < size)
            break;
        if (type == BLOCK_SECTION && read_number(pcap, body + 4, 2) != 1)
            return IPS_PCAP_UNKNOWN_VERSION;
        if (type == BLOCK_SECTION)
            pcap->interface_count = 0;

        bool is_packet =
            type == BLOCK_PACKET || type == BLOCK_SIMPLE_PACKET || type == BLOCK_OLD_PACKET;
        if (word(pcap, block + size - 4) != size ||
            (type == BLOCK_INTERFACE && !read_interface(pcap, body, size - 12)) ||
            (is_packet && !read_packet(pcap, type, body, size - 12, frame)))
            return IPS_PCAP_DAMAGED;
        *at += size;
        if (is_packet)
            return IPS_PCAP_FRAME;
    }
    return IPS_PCAP_NEEDS_MORE;
}

enum ips_pcap_status ips_pcap_next(struct ips_pcap *pcap, const uint8_t *bytes, size_t length,
                                   size_t *at, struct ips_frame *frame)
{
    const uint8_t *header = bytes + *at;

    if (pcap->format == IPS_PCAP_UNOPENED) {
        if (length - *at < 4)
            return IPS_PCAP_NEEDS_MORE;

        bool micro = has_magic(pcap, header, MAGIC_MICROSECONDS);
        if (word(pcap, header) == BLOCK_SECTION) {
            pcap->format = IPS_PCAP_BLOCKS;
        } else if (!micro && !has_magic(pcap, header, MAGIC_NANOSECONDS)) {
            return IPS_PCAP_NOT_A_CAPTURE;
        } else if (length - *at < 24) {
            return IPS_PCAP_NEEDS_MORE;
        } else if (read_number(pcap, header + 4, 2) != 2) {
            return IPS_PCAP_UNKNOWN_VERSION;
        } else {
            pcap->format = IPS_PCAP_CLASSIC;
            pcap->interfaces[0].link = word(pcap, header + 20) & 0xffff;
            pcap->interfaces[0].ticks_per_second = micro ? 1000000 : IPS_NS_PER_SECOND;
            *at += 24;
        }
    }
    return pcap->format == IPS_PCAP_CLASSIC ? next_record(pcap, bytes, length, at, frame)
                                            : next_block(pcap, bytes, length, at, frame);
}
