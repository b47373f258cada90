#include "address_set.h"
#include "check.h"

#include <arpa/inet.h>
#include <stdio.h>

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

static void check_against_libc(const char *text)
{
    size_t length = strlen(text);
    char *exact = memcpy(malloc(length), text, length); /* so that ASan sees a load past the end */
    struct ips_address address;
    uint8_t expected[4];
    bool parsed = ips_address_parse(exact, length, &address);

    CHECK(parsed == (inet_pton(AF_INET, text, expected) == 1));
    CHECK(!parsed || (ips_address_is_ipv4(&address) && !memcmp(address.bytes + 12, expected, 4)));
    free(exact);
}

static void test_every_shape_of_ipv4_address_and_every_slip_in_it(void)
{
    static const int octets[] = {0, 9, 10, 99, 100, 255};

    for (int i = 0; i < 6 * 6 * 6 * 6; i++) {
        char text[16];
        int length = sprintf(text, "%d.%d.%d.%d", octets[i % 6], octets[i / 6 % 6],
                             octets[i / 36 % 6], octets[i / 216]);

        check_against_libc(text);
        for (int at = 0; at < length; at++) {
            char right = text[at];

            for (const char *slip = "./036:a\xb0"; *slip; slip++) {
                text[at] = *slip;
                check_against_libc(text);
            }
            text[at] = right;
        }
    }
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
    test_every_shape_of_ipv4_address_and_every_slip_in_it();
    test_set_agrees_with_a_plain_list();
    return 0;
}
