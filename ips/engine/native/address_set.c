/* Sorted, merged ranges, apart for each family because IPv4 lies inside ::/0 as it is kept. */
#include "address_set.h"

#include <endian.h>
#include <stdlib.h>

struct range {
    unsigned __int128 first, last;
};

struct ips_address_set {
    struct range *ranges[2];
    size_t counts[2];
};

static unsigned __int128 number_of(const struct ips_address *address)
{
    uint64_t halves[2];

    memcpy(halves, address, sizeof halves);
    return (unsigned __int128)be64toh(halves[0]) << 64 | be64toh(halves[1]);
}

static struct range range_of(const struct ips_network *network)
{
    unsigned __int128 first = number_of(&network->address);
    unsigned __int128 hosts = network->prefix == 128 ? 0 : ~(unsigned __int128)0 >> network->prefix;

    return (struct range){first, first | hosts};
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    return (a->first > b->first) - (a->first < b->first);
}

static size_t merge(struct range *ranges, size_t count)
{
    size_t kept = 0;

    qsort(ranges, count, sizeof *ranges, compare_ranges);
    for (size_t i = 0; i < count; i++) {
        struct range *previous = kept ? &ranges[kept - 1] : NULL;

        if (!previous || (ranges[i].first > previous->last && ranges[i].first - previous->last > 1))
            ranges[kept++] = ranges[i];
        else if (ranges[i].last > previous->last)
            previous->last = ranges[i].last;
    }
    return kept;
}

struct ips_address_set *ips_address_set_new(const struct ips_network *networks, size_t count)
{
    struct ips_address_set *set = calloc(1, sizeof *set);

    for (int ipv4 = 0; set && ipv4 < 2; ipv4++) {
        struct range *ranges = set->ranges[ipv4] = calloc(count + 1, sizeof *ranges);
        size_t used = 0;

        if (!ranges) {
            ips_address_set_free(set);
            return NULL;
        }
        for (size_t i = 0; i < count; i++)
            if (ips_address_is_ipv4(&networks[i].address) == ipv4)
                ranges[used++] = range_of(&networks[i]);
        set->counts[ipv4] = merge(ranges, used);
    }
    return set;
}

void ips_address_set_free(struct ips_address_set *set)
{
    if (!set)
        return;
    free(set->ranges[0]);
    free(set->ranges[1]);
    free(set);
}

static bool holds(const struct ips_address_set *set, bool ipv4, struct range wanted)
{
    const struct range *ranges = set->ranges[ipv4];
    size_t low = 0, high = set->counts[ipv4];

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (ranges[middle].first <= wanted.first)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && ranges[low - 1].last >= wanted.last;
}

bool ips_address_set_contains(const struct ips_address_set *set, const struct ips_address *address)
{
    unsigned __int128 number = number_of(address);

    return set && holds(set, ips_address_is_ipv4(address), (struct range){number, number});
}

bool ips_address_set_covers(const struct ips_address_set *set, const struct ips_network *network)
{
    return set && holds(set, ips_address_is_ipv4(&network->address), range_of(network));
}
