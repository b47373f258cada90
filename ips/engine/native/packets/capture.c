#include "packets/capture.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_packet.h>
#include <net/if_arp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

int ips_capture_map(struct ips_capture *ring, int fd, struct ips_capture_blocks blocks)
{
    *ring = (struct ips_capture){.block_bytes = blocks.bytes, .block_count = blocks.count};
    if ((ring->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return errno;

    void *start =
        mmap(NULL, blocks.count * blocks.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return errno;
    ring->blocks = start;
    return 0;
}

void ips_capture_close(struct ips_capture *ring)
{
    if (ring->blocks)
        munmap(ring->blocks, ring->block_count * ring->block_bytes);
    if (ring->fd >= 0)
        close(ring->fd);
    *ring = (struct ips_capture){.fd = -1};
}

static struct tpacket_hdr_v1 *block_at(const struct ips_capture *ring, size_t block)
{
    return &((struct tpacket_block_desc *)(ring->blocks + block * ring->block_bytes))->hdr.bh1;
}

/* Pairs with the kernel's barrier before it hands a block over. */
static bool is_ours(const struct tpacket_hdr_v1 *block)
{
    return __atomic_load_n(&block->block_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER;
}

bool ips_capture_has_packets(const struct ips_capture *ring)
{
    return is_ours(block_at(ring, ring->block));
}

static void describe(const struct tpacket3_hdr *header, int64_t now_ns, struct ips_frame *frame)
{
    const struct sockaddr_ll *link =
        (const void *)((const uint8_t *)header + TPACKET_ALIGN(sizeof *header));
    enum ips_direction direction = link->sll_hatype == ARPHRD_LOOPBACK    ? IPS_DIRECTION_UNKNOWN
                                   : link->sll_pkttype == PACKET_OUTGOING ? IPS_OUTBOUND
                                                                          : IPS_INBOUND;

    *frame = (struct ips_frame){
        .bytes = (const uint8_t *)header + header->tp_net,
        .length = header->tp_snaplen,
        .wire_length = header->tp_len,
        .time_ns = now_ns,
        .link = IPS_LINK_STRIPPED,
        .ethertype = ntohs(link->sll_protocol),
        .direction = direction,
        /* Over veth, and after merging, the checksum is left unfinished and nobody checks it. */
        .needs_checksum = direction == IPS_INBOUND &&
                          !(header->tp_status & (TP_STATUS_CSUMNOTREADY | TP_STATUS_CSUM_VALID)),
    };
}

size_t ips_capture_read(struct ips_capture *ring, struct ips_frame *frames, size_t most,
                        int64_t now_ns)
{
    size_t count = 0;

    if (!ring->next_packet) {
        const struct tpacket_hdr_v1 *block = block_at(ring, ring->block);

        if (!is_ours(block))
            return 0;
        ring->next_packet =
            ring->blocks + ring->block * ring->block_bytes + block->offset_to_first_pkt;
        ring->packets_left = block->num_pkts;
    }
    for (; count < most && ring->packets_left; ring->packets_left--) {
        const struct tpacket3_hdr *header = (const void *)ring->next_packet;

        describe(header, now_ns, &frames[count++]);
        ring->next_packet += header->tp_next_offset;
    }
    return count;
}

void ips_capture_recycle(struct ips_capture *ring)
{
    if (!ring->next_packet || ring->packets_left)
        return;
    /* Pairs with the kernel's read of the status, before it writes the block again. */
    __atomic_store_n(&block_at(ring, ring->block)->block_status, TP_STATUS_KERNEL,
                     __ATOMIC_RELEASE);
    ring->block = (ring->block + 1) % ring->block_count;
    ring->next_packet = NULL;
}

static void rewind_preview(void *reader)
{
    struct ips_capture_preview *preview = reader;

    preview->ahead = *preview->ring;
}

static bool read_preview(void *reader, struct ips_frame *frame)
{
    struct ips_capture_preview *preview = reader;
    struct ips_capture *ahead = &preview->ahead;

    while (!ips_capture_read(ahead, frame, 1, 0)) {
        size_t next = (ahead->block + 1) % ahead->block_count;

        /* In a full ring, the block after the last is the one that the worker has in hand. */
        if (!ahead->next_packet || next == preview->ring->block)
            return false;
        ahead->block = next;
        ahead->next_packet = NULL;
    }
    return true;
}

struct ips_queue ips_capture_queue(struct ips_capture_preview *preview, size_t enough_bytes)
{
    const struct ips_capture *ring = preview->ring;
    size_t count = ring->block_count, bytes = 0;

    for (size_t i = 0; i < count && bytes <= enough_bytes; i++) {
        const struct tpacket_hdr_v1 *block = block_at(ring, (ring->block + i) % count);

        if (!is_ours(block))
            break;
        bytes += block->blk_len;
    }
    /* A trickle uses up blocks too, so their number tells how near a loss is. */
    bool is_crowded = is_ours(block_at(ring, (ring->block + count / 4) % count));

    return (struct ips_queue){
        rewind_preview, read_preview, preview, bytes, count * ring->block_bytes, is_crowded};
}

uint64_t ips_capture_take_drops(const struct ips_capture *ring)
{
    struct tpacket_stats_v3 stats = {0};
    socklen_t size = sizeof stats;

    getsockopt(ring->fd, SOL_PACKET, PACKET_STATISTICS, &stats, &size);
    return stats.tp_drops;
}

uint64_t ips_capture_backlog_bytes(const struct ips_capture *ring)
{
    uint64_t bytes = 0;

    for (size_t block = 0; block < ring->block_count; block++)
        if (is_ours(block_at(ring, block)))
            bytes += block_at(ring, block)->blk_len;
    return bytes;
}
