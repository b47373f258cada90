#include "packets/capture.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if_arp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define BLOCK_BYTES (128 << 10) /* holds a packet that offloading has merged to 64 KiB */
#define BLOCK_PATIENCE_MS 8     /* then the kernel hands over a block that is not full */

#define LOAD(width, offset) BPF_STMT(BPF_LD | width | BPF_ABS, SKF_NET_OFF + (offset))
#define SAVE BPF_STMT(BPF_MISC | BPF_TAX, 0)
#define MIX_IN BPF_STMT(BPF_ALU | BPF_XOR | BPF_X, 0)

/* The kernel's own flow hash would send fragments to another ring than their flow. */
static struct sock_filter by_address_pair[] = {
    LOAD(BPF_B, 0),
    BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 4),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 6, 4, 0),
    LOAD(BPF_W, 12),
    SAVE,
    LOAD(BPF_W, 16),
    BPF_STMT(BPF_JMP | BPF_JA, 9),
    LOAD(BPF_W, 12), /* IPv6: the end of each /64, and of each address */
    SAVE,
    LOAD(BPF_W, 20),
    MIX_IN,
    SAVE,
    LOAD(BPF_W, 28),
    MIX_IN,
    SAVE,
    LOAD(BPF_W, 36),
    MIX_IN,
    BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 0x9e3779b1),
    BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 16),
    BPF_STMT(BPF_RET | BPF_A, 0),
};

static struct sock_filter nothing[] = {BPF_STMT(BPF_RET | BPF_K, 0)};

/* Frames for other hosts reach us while somebody keeps the interface promiscuous. */
static struct sock_filter this_host_only[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OTHERHOST, 3, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 3),
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_HATYPE),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARPHRD_LOOPBACK, 0, 1), /* where all is seen twice */
    BPF_STMT(BPF_RET | BPF_K, 0),
    BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
};

#define PROGRAM(code) (&(struct sock_fprog){sizeof code / sizeof *code, code})
#define SET(fd, level, option, pointer)                                                            \
    (setsockopt(fd, level, option, pointer, sizeof *pointer) == 0)

static bool open_ring(struct ips_capture *ring, int interface_index, size_t ring_bytes)
{
    struct tpacket_req3 request = {
        .tp_block_size = BLOCK_BYTES,
        .tp_block_nr = ring_bytes / BLOCK_BYTES,
        .tp_frame_size = BLOCK_BYTES,
        .tp_frame_nr = ring_bytes / BLOCK_BYTES,
        .tp_retire_blk_tov = BLOCK_PATIENCE_MS,
    };
    struct sockaddr_ll address = {
        .sll_family = AF_PACKET,
        .sll_protocol = htons(ETH_P_ALL),
        .sll_ifindex = interface_index,
    };

    /* SOCK_DGRAM drops the link's header, whatever kind it is. */
    ring->fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (ring->fd < 0 || !SET(ring->fd, SOL_SOCKET, SO_ATTACH_FILTER, PROGRAM(nothing)) ||
        !SET(ring->fd, SOL_PACKET, PACKET_VERSION, (&(int){TPACKET_V3})) ||
        !SET(ring->fd, SOL_PACKET, PACKET_RX_RING, (&request)))
        return false;

    void *blocks = mmap(NULL, (size_t)request.tp_block_nr * BLOCK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_SHARED, ring->fd, 0);
    if (blocks == MAP_FAILED)
        return false;
    ring->blocks = blocks;
    ring->block_count = request.tp_block_nr;
    return bind(ring->fd, (struct sockaddr *)&address, sizeof address) == 0;
}

/* Linux 6.1 refuses a group on an interface that is down, and says only EINVAL. */
static void explain_refusal(const struct ips_capture *ring)
{
    int pending = 0;

    getsockopt(ring->fd, SOL_SOCKET, SO_ERROR, &pending, &(socklen_t){sizeof pending});
    errno = pending ? pending : errno;
}

/* The first ring starts a group, with `*group` at -1, and the kernel picks its number. */
static bool join(const struct ips_capture *ring, int *group)
{
    uint32_t mode = PACKET_FANOUT_CBPF | (*group < 0 ? PACKET_FANOUT_FLAG_UNIQUEID : 0);
    uint32_t value = mode << 16 | (*group < 0 ? 0 : *group);
    socklen_t size = sizeof value;

    if (!SET(ring->fd, SOL_PACKET, PACKET_FANOUT, (&value)) ||
        getsockopt(ring->fd, SOL_PACKET, PACKET_FANOUT, &value, &size) < 0) {
        explain_refusal(ring);
        return false;
    }
    *group = value & 0xffff;
    return true;
}

int ips_capture_open(struct ips_capture *rings, size_t count, int interface_index,
                     size_t ring_bytes)
{
    bool opened = true;
    int group = -1;

    for (size_t i = 0; i < count; i++)
        rings[i] = (struct ips_capture){.fd = -1};
    for (size_t i = 0; i < count && opened; i++)
        opened = open_ring(&rings[i], interface_index, ring_bytes) &&
                 (count == 1 || join(&rings[i], &group));
    if (opened && count > 1)
        opened = SET(rings->fd, SOL_PACKET, PACKET_FANOUT_DATA, PROGRAM(by_address_pair));
    /* Only now does each packet go to one ring, and always the same. */
    for (size_t i = 0; i < count && opened; i++)
        opened = SET(rings[i].fd, SOL_SOCKET, SO_ATTACH_FILTER, PROGRAM(this_host_only));
    if (opened)
        return 0;

    int error = errno;
    for (size_t i = 0; i < count; i++)
        ips_capture_close(&rings[i]);
    return error;
}

void ips_capture_close(struct ips_capture *ring)
{
    if (ring->blocks)
        munmap(ring->blocks, ring->block_count * BLOCK_BYTES);
    if (ring->fd >= 0)
        close(ring->fd);
    *ring = (struct ips_capture){.fd = -1};
}

static struct tpacket_hdr_v1 *block_at(const struct ips_capture *ring, size_t block)
{
    return &((struct tpacket_block_desc *)(ring->blocks + block * BLOCK_BYTES))->hdr.bh1;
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
        ring->next_packet = ring->blocks + ring->block * BLOCK_BYTES + block->offset_to_first_pkt;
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
