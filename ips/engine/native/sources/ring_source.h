/* A FIPS ring as a source. Its lanes are the streams. */
#pragma once

#include "sources/source.h"

/* python: begin */
/*
 * `fd` stays the caller's. NULL, with errno, on failure. An observing source starts at the ring's
 * end and changes nothing in it, so it can run beside the daemon; what it misses counts as full.
 */
struct ips_source *ips_ring_source_new(int fd, bool observing);

/* The first `enum fipsring_health` that was not sound. Only a new ring cures it. */
int ips_ring_source_damage(struct ips_source *source);
/* python: end */
