/* Dotted IPv4 text. Leading zeros are refused: readers disagree on whether 010 is eight or ten. */
#pragma once

#include "address.h"

/* The whole text must be one address. */
bool ips_ipv4_parse(const char *text, size_t length, struct ips_address *address);
