#pragma once

#include "address.h"

/* python: begin */
/* A ban that has no end expires at INT64_MAX. */
struct ips_ban {
    struct ips_network client;
    uint16_t jail;
    int64_t since_ns, expires_ns;
};
/* python: end */
