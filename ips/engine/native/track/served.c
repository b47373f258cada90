#include "track/served.h"

#include <stdlib.h>
#include <string.h>

static int by_client(const void *first, const void *second)
{
    const struct ips_network *a = &((const struct ips_ban *)first)->client;
    const struct ips_network *b = &((const struct ips_ban *)second)->client;
    int order = memcmp(&a->address, &b->address, sizeof a->address);

    return order ? order : a->prefix - b->prefix;
}

bool ips_served_set(struct ips_served *served, const struct ips_ban *bans, size_t count,
                    uint16_t jail, int64_t start_ns)
{
    size_t own = 0, kept = 0;

    for (size_t i = 0; i < count; i++)
        own += bans[i].jail == jail;
    struct ips_ban *sorted = calloc(own + 1, sizeof *sorted), *next = sorted;

    if (!sorted)
        return false;
    for (size_t i = 0; i < count; i++)
        if (bans[i].jail == jail)
            *next++ = bans[i];
    qsort(sorted, own, sizeof *sorted, by_client);
    for (size_t i = 0; i < own; i++)
        if (!kept || by_client(&sorted[kept - 1], &sorted[i]))
            sorted[kept++] = sorted[i];
        else if (sorted[i].expires_ns > sorted[kept - 1].expires_ns)
            sorted[kept - 1] = sorted[i];
    ips_served_release(served);
    *served = (struct ips_served){sorted, kept, start_ns};
    return true;
}

void ips_served_release(struct ips_served *served)
{
    free(served->bans);
    *served = (struct ips_served){0};
}

bool ips_served_covers(const struct ips_served *served, const struct ips_network *client,
                       int64_t time_ns)
{
    if (!served->count || time_ns >= served->start_ns)
        return false;
    const struct ips_ban *ban = bsearch(&(struct ips_ban){.client = *client}, served->bans,
                                        served->count, sizeof *ban, by_client);

    return ban && time_ns < ban->expires_ns;
}
