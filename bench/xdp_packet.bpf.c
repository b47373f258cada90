/* BPF_PROG_TEST_RUN repeats one packet. This gives it another source each time, and hands it on. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
    __uint(max_entries, 1);
} contender SEC(".maps");

struct __attribute__((packed)) frame {
    struct ethhdr ethernet;
    struct iphdr ip;
    __u8 transport[20];
    __u32 first, count, turn;
};

SEC("xdp")
int rotate(struct xdp_md *context)
{
    struct frame *frame = (void *)(long)context->data;

    if ((void *)(frame + 1) > (void *)(long)context->data_end)
        return XDP_ABORTED;
    __u32 turn = frame->turn + 1 == frame->count ? 0 : frame->turn + 1;
    frame->turn = turn;
    frame->ip.saddr = bpf_htonl(frame->first + turn);
    bpf_tail_call(context, &contender, 0);
    return XDP_ABORTED;
}

SEC("xdp")
int nothing(struct xdp_md *context)
{
    return XDP_PASS;
}
