#include "firewall/packet_log.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct ips_packet_log {
    struct ring_buffer *ring;
    struct ips_xdp_packet *packets;
    size_t count, capacity;
};

/* An error ends libbpf's round, with this record consumed. */
static int take(void *context, void *record, size_t bytes)
{
    struct ips_packet_log *log = context;

    if (bytes == sizeof *log->packets)
        memcpy(&log->packets[log->count++], record, bytes);
    return log->count < log->capacity ? 0 : -ENOSPC;
}

struct ips_packet_log *ips_packet_log_new(int ring_fd)
{
    struct ips_packet_log *log = calloc(1, sizeof *log);

    if (log && !(log->ring = ring_buffer__new(ring_fd, take, log, NULL))) {
        free(log);
        return NULL;
    }
    return log;
}

void ips_packet_log_free(struct ips_packet_log *log)
{
    ring_buffer__free(log->ring);
    free(log);
}

size_t ips_packet_log_read(struct ips_packet_log *log, struct ips_xdp_packet *packets,
                           size_t capacity)
{
    log->packets = packets;
    log->capacity = capacity;
    log->count = 0;
    ring_buffer__consume(log->ring);
    return log->count;
}
