/* Times the search alone, on the CPU or through the device, with the ruleset's largest group. */
#pragma once

#include "offload/lookahead.h"

/* python: begin */
/*
 * The sample is `count` IP packets of `size` bytes. Through the device, the time is by the clock,
 * with all copying and waiting. On the CPU it is the thread's own, which a busy host does not
 * lengthen. Returns nanoseconds, or -1 when out of memory.
 */
int64_t ips_trial_run(const struct ips_offload *offload, bool on_device, const uint8_t *sample,
                      uint32_t size, size_t count);
/* python: end */
