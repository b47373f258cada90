#include "address_set.h"
#include "check.h"

#include <arpa/inet.h>

static void test_ipv4_parser_agrees_with_libc(void)
{
    uint64_t seed = 1;
    int valid = 0;

    for (int round = 0; round < 200000; round++) {
        char text[20] = {0};
        size_t length = random_below(&seed, 14);
        struct ips_address address;
        uint8_t expected[4];

        for (size_t i = 0; i < length; i++)
            text[i] = "...012569"[random_below(&seed, 9)];
        bool parsed = ips_address_parse(text, length, &address);
        CHECK(parsed == (inet_pton(AF_INET, text, expected) == 1));
        CHECK(!parsed || memcmp(address.bytes + 12, expected, 4) == 0);
        valid += parsed;
    }
    CHECK(valid > 100);
}

static struct ips_address random_address(uint64_t *seed)
{
    uint8_t ipv4[4] = {192, 0, 2, random_below(seed, 256)};
    struct ips_address ipv6 = {.bytes = {[15] = ipv4[3]}};

    return random_below(seed, 2) ? ips_address_from_ipv4(ipv4) : ipv6;
}

static void test_set_agrees_with_a_plain_list(void)
{
    uint64_t seed = 2;

    for (int round = 0; round < 500; round++) {
        struct ips_network networks[8];
        size_t count = random_below(&seed, 9);

        for (size_t i = 0; i < count; i++) {
            struct ips_address address = random_address(&seed);
            bool everything = !ips_address_is_ipv4(&address) && !random_below(&seed, 20);

            networks[i] = ips_network_of(&address, everything ? 0 : 122 + random_below(&seed, 7));
        }
        struct ips_address_set *set = ips_address_set_new(networks, count);
        for (int probe = 0; probe < 100; probe++) {
            struct ips_address address = random_address(&seed);
            bool listed = false;

            for (size_t i = 0; i < count; i++)
                listed |= ips_network_contains(&networks[i], &address);
            CHECK(ips_address_set_contains(set, &address) == listed);
        }
        for (size_t i = 0; i < count; i++)
            CHECK(ips_address_set_covers(set, &networks[i]));
        ips_address_set_free(set);
    }
}

int main(void)
{
    test_ipv4_parser_agrees_with_libc();
    test_set_agrees_with_a_plain_list();
    return 0;
}
