/* The JSON Lines of `ips scan --events`. */
#pragma once

#include "address.h"

#include <stdio.h>

struct ips_scan_event {
    const char *kind;
    const char *jail_json; /* the name as a JSON string */
    const char *more_json; /* further members, each after a comma, or nothing */
    uint64_t line;
    struct ips_network address;
    int64_t time_ns;
    uint32_t count;
};

void ips_scan_event_write(FILE *stream, const struct ips_scan_event *event);
