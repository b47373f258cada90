/* A fixed set of networks, such as `ignoreip`. It is safe to read from any thread. */
#pragma once

#include "address.h"

/* python: begin */
struct ips_address_set;

/* The networks may overlap. Returns NULL when out of memory. */
struct ips_address_set *ips_address_set_new(const struct ips_network *networks, size_t count);
void ips_address_set_free(struct ips_address_set *set);

/* A NULL set is empty. */
bool ips_address_set_contains(const struct ips_address_set *set, const struct ips_address *address);
/* python: end */

/* Whether every address of the network is in the set. */
bool ips_address_set_covers(const struct ips_address_set *set, const struct ips_network *network);
