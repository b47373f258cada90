#include "firewall/ban_list.h"

#include "clock.h"

#include <stdlib.h>

#define FARTHEST_NS (INT64_C(1) << 62) /* 146 years; the longest ban with an end has 100 */

static int64_t within_reach(int64_t time_ns)
{
    return time_ns > FARTHEST_NS ? FARTHEST_NS : time_ns < -FARTHEST_NS ? -FARTHEST_NS : time_ns;
}

bool ips_ban_sanitize(struct ips_ban *ban)
{
    ban->since_ns = within_reach(ban->since_ns);
    ban->expires_ns = ban->expires_ns > FARTHEST_NS ? IPS_FOREVER : within_reach(ban->expires_ns);
    return ips_ban_is_network(&ban->client);
}

bool ips_ban_list_append(struct ips_ban_list *list, const struct ips_ban *ban)
{
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 4096;
        struct ips_ban *bans = reallocarray(list->bans, capacity, sizeof *bans);

        if (!bans)
            return false;
        list->bans = bans;
        list->capacity = capacity;
    }
    list->bans[list->count++] = *ban;
    return true;
}

bool ips_ban_list_extend(struct ips_ban_list *list, const struct ips_ban *bans, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!ips_ban_list_append(list, &bans[i]))
            return false;
    return true;
}

void ips_ban_list_clear(struct ips_ban_list *list)
{
    free(list->bans);
    *list = (struct ips_ban_list){0};
}

void ips_ban_list_keep_live(struct ips_ban_list *list, int64_t now_ns)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++)
        if (list->bans[i].expires_ns > now_ns)
            list->bans[kept++] = list->bans[i];
    list->count = kept;
}

void ips_ban_list_keep_client(struct ips_ban_list *list, const struct ips_network *client,
                              bool within)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        const struct ips_network *banned = &list->bans[i].client;

        if ((banned->prefix == client->prefix || (within && banned->prefix > client->prefix)) &&
            ips_network_contains(client, &banned->address))
            list->bans[kept++] = list->bans[i];
    }
    list->count = kept;
}

void ips_ban_list_keep_jails(struct ips_ban_list *list, const bool *kept_jails)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++)
        if (kept_jails[list->bans[i].jail])
            list->bans[kept++] = list->bans[i];
    list->count = kept;
}

static int compare_clients(const void *left, const void *right)
{
    const struct ips_ban *a = left, *b = right;

    return memcmp(&a->client, &b->client, sizeof a->client);
}

void ips_ban_list_drop_repeats(struct ips_ban_list *list, size_t start)
{
    size_t kept = start + 1;

    if (list->count == start)
        return;
    qsort(list->bans + start, list->count - start, sizeof *list->bans, compare_clients);
    for (size_t i = kept; i < list->count; i++)
        if (compare_clients(&list->bans[kept - 1], &list->bans[i]) != 0)
            list->bans[kept++] = list->bans[i];
    list->count = kept;
}

void ips_ban_list_renumber(struct ips_ban_list *list, const uint16_t *numbers)
{
    for (size_t i = 0; i < list->count; i++)
        list->bans[i].jail = numbers[list->bans[i].jail];
}

void ips_ban_list_count_jails(const struct ips_ban_list *list, uint32_t *counts)
{
    for (size_t i = 0; i < list->count; i++)
        counts[list->bans[i].jail]++;
}
