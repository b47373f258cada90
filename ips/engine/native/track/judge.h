/* From a batch's hits to bans: connections, then what is too old or ignored, then the tracker. */
#pragma once

#include "address_set.h"
#include "track/connections.h"
#include "track/line_window.h"
#include "track/tap.h"
#include "track/tracker.h"

/* python: begin */
struct ips_jail_counters {
    uint64_t failures;
    uint64_t ignored;        /* of those, from an address that is protected or in `ignoreip` */
    uint64_t stale;          /* older than `findtime` when they were read; not among `failures` */
    int64_t last_failure_ns; /* or 0 */
};

/* Python builds it, and keeps what it points at alive. */
struct ips_jail {
    uint16_t id; /* in the ban table */
    int64_t findtime_ns;
    const struct ips_address_set *ignoreip;
    struct ips_connections *connections; /* NULL if no rule has a role */
    struct ips_line_window *window;      /* NULL unless patterns span several lines */
    struct ips_tracker *tracker;
    struct ips_jail_counters *counters;
    struct ips_tap *tap; /* NULL unless other hosts count its failures too */
};
/* python: end */

/* One for each thread. */
struct ips_judge;

struct ips_judge *ips_judge_new(struct ips_ban_table *bans);
void ips_judge_free(struct ips_judge *judge);

/*
 * A hit's `jail` is a place in `jails`. The bans are in force on return. `now_ns` is IPS_NO_TIME
 * for a log of the past, where nothing is too old.
 */
void ips_judge_run(struct ips_judge *judge, const struct ips_jail *jails, size_t jail_count,
                   struct ips_hits *hits, int64_t now_ns);
