/* From a line's stamp to the engine's clock. */
#pragma once

#include "batch.h"

#define IPS_CLOCK_SKEW_NS (60 * IPS_NS_PER_SECOND)

struct ips_match_clock {
    int64_t now_ns;      /* for lines that are timed on arrival */
    int64_t unix_now_ns; /* the same moment, which stamps are read against */
    bool trusts_future;  /* else a stamp that is well ahead of now counts as none */
};

/* `unix_ns` is negative for a line with no stamp. */
static inline int64_t ips_match_clock_time_ns(const struct ips_match_clock *clock,
                                              const struct ips_batch *batch, int64_t unix_ns)
{
    if (unix_ns < 0)
        return batch->unstamped_ns;

    int64_t ahead_ns = unix_ns - clock->unix_now_ns;
    if (ahead_ns <= 0 || clock->trusts_future)
        return clock->now_ns + ahead_ns;
    /* Capping these at now would squeeze hours of a wrong zone's failures into one window. */
    return ahead_ns <= IPS_CLOCK_SKEW_NS ? clock->now_ns : batch->unstamped_ns;
}
