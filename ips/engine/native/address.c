#include "address.h"

#include "ipv4.h"

#include <arpa/inet.h>
#include <endian.h>
#include <stdio.h>

bool ips_address_parse(const char *text, size_t length, struct ips_address *address)
{
    char terminated[INET6_ADDRSTRLEN];

    if (ips_ipv4_parse(text, length, address))
        return true;
    if (length >= sizeof terminated || memchr(text, 0, length))
        return false;
    memcpy(terminated, text, length);
    terminated[length] = 0;
    return inet_pton(AF_INET6, terminated, address->bytes) == 1;
}

size_t ips_address_format(const struct ips_address *address, char *text)
{
    if (ips_address_is_ipv4(address))
        inet_ntop(AF_INET, address->bytes + 12, text, IPS_ADDRESS_TEXT_BYTES);
    else
        inet_ntop(AF_INET6, address->bytes, text, IPS_ADDRESS_TEXT_BYTES);
    return strlen(text);
}

size_t ips_network_format(const struct ips_network *network, char *text)
{
    size_t length = ips_address_format(&network->address, text);
    int prefix = network->prefix - (ips_address_is_ipv4(&network->address) ? IPS_IPV4_PREFIX : 0);

    if (network->prefix == 128)
        return length;
    return length + snprintf(text + length, IPS_ADDRESS_TEXT_BYTES - length, "/%d", prefix);
}

static uint64_t leading_ones(int count)
{
    return count <= 0 ? 0 : count >= 64 ? UINT64_MAX : htobe64(UINT64_MAX << (64 - count));
}

struct ips_network ips_network_of(const struct ips_address *address, uint8_t prefix)
{
    struct ips_network network = {.prefix = prefix};
    uint64_t halves[2];

    memcpy(halves, address, sizeof halves);
    halves[0] &= leading_ones(prefix);
    halves[1] &= leading_ones(prefix - 64);
    memcpy(&network.address, halves, sizeof halves);
    return network;
}

bool ips_network_contains(const struct ips_network *network, const struct ips_address *address)
{
    struct ips_network around = ips_network_of(address, network->prefix);

    return ips_address_is_ipv4(address) == ips_address_is_ipv4(&network->address) &&
           memcmp(&around.address, &network->address, sizeof around.address) == 0;
}
