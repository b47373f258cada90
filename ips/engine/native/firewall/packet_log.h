/* Reads the XDP program's ring of logged packets, many at a time. */
#pragma once

#include "xdp_maps.h"

#include <stddef.h>

/* python: begin */
struct ips_packet_log;

/* Returns NULL and sets errno on failure. */
struct ips_packet_log *ips_packet_log_new(int ring_fd);
void ips_packet_log_free(struct ips_packet_log *log);

/* Does not wait. `capacity` must not be 0. */
size_t ips_packet_log_read(struct ips_packet_log *log, struct ips_xdp_packet *packets,
                           size_t capacity);
/* python: end */
