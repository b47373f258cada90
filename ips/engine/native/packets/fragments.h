/* IP defragmentation. Overlaps are settled as pieces.h says. */
#pragma once

#include "packets/counters.h"
#include "packets/decode.h"

struct ips_fragments;

struct ips_fragments *ips_fragments_new(size_t cap_bytes, struct ips_counters *counters);
void ips_fragments_free(struct ips_fragments *fragments);
size_t ips_fragments_held_bytes(const struct ips_fragments *fragments);

/* True if the fragment completes a datagram, which is then its payload until the next call. */
bool ips_fragments_add(struct ips_fragments *fragments, struct ips_packet *packet);
