/* Counts per address within a period, for `detection_filter` and port scans. Threads share it. */
#pragma once

#include "address.h"
#include "packets/counters.h"

struct ips_rates;

struct ips_rates *ips_rates_new(void);
void ips_rates_free(struct ips_rates *rates);

/* Counts one, and returns the total. A period starts at the first count after the last one ends. */
uint32_t ips_rates_count(struct ips_rates *rates, const struct ips_address *address, uint64_t topic,
                         int64_t now_ns, int64_t period_ns, struct ips_counters *counters);
