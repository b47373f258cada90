/* Compiles literals of any bytes for Hyperscan. */
#pragma once

#include "match/pattern.h"

#include <hs.h>

struct ips_sought_literal {
    struct ips_span text; /* not empty */
    unsigned flags, id;
};

/* For block mode. On failure it returns NULL, and fills `error`, which has IPS_ERROR_BYTES. */
hs_database_t *ips_literal_set_compile(const struct ips_sought_literal *members, size_t count,
                                       char *error);
