/* Addresses and networks. IPv4 is kept as ::ffff:a.b.c.d, so that one key type serves both. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* python: begin */
#define IPS_IPV4_PREFIX 96
#define IPS_ADDRESS_TEXT_BYTES 52

struct ips_address {
    uint8_t bytes[16];
};

/* Host bits are zero. The prefix counts all 128 bits: an IPv4 /24 has 120. */
struct ips_network {
    struct ips_address address;
    uint8_t prefix;
};

/* The whole text must be one address. */
bool ips_address_parse(const char *text, size_t length, struct ips_address *address);
/* python: end */

/* Both write at most IPS_ADDRESS_TEXT_BYTES, with a NUL, and return the length without it. */
size_t ips_address_format(const struct ips_address *address, char *text);
size_t ips_network_format(const struct ips_network *network, char *text);

struct ips_network ips_network_of(const struct ips_address *address, uint8_t prefix);

/* An IPv6 network holds no IPv4 address, not even ::/0. */
bool ips_network_contains(const struct ips_network *network, const struct ips_address *address);

static inline bool ips_address_is_ipv4(const struct ips_address *address)
{
    return memcmp(address->bytes, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12) == 0;
}

static inline struct ips_address ips_address_from_ipv4(const void *four_bytes)
{
    uint32_t last;
    struct ips_address address;

    /* Made whole in a register: a wide load of narrow stores would have to wait for them. */
    memcpy(&last, four_bytes, sizeof last);
    uint32_t __attribute__((vector_size(16))) words = {0, 0, htobe32(0xffff), last};
    memcpy(&address, &words, sizeof address);
    return address;
}
