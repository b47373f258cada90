/*
 * The daemon's times are signed nanoseconds on CLOCK_BOOTTIME, which nobody can step and which runs
 * through a suspend. `ips scan` uses Unix nanoseconds from the lines' stamps instead.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#define IPS_NS_PER_SECOND INT64_C(1000000000)
#define IPS_NS_PER_MS INT64_C(1000000)
#define IPS_FOREVER INT64_MAX
#define IPS_NO_TIME INT64_MIN

static inline int64_t ips_clock_read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * IPS_NS_PER_SECOND + now.tv_nsec;
}

static inline int64_t ips_clock_now_ns(void)
{
    return ips_clock_read_ns(CLOCK_BOOTTIME);
}
