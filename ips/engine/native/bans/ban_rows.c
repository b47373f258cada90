#include "bans/ban_rows.h"

#include "clock.h"

#include <stdlib.h>

static int compare_rows(const void *left, const void *right)
{
    const struct ips_ban_row *a = left, *b = right;

    return memcmp(&a->client, &b->client, sizeof a->client) ?: a->order < b->order ? -1 : 1;
}

/* The two ends of the range are not times, and stay as they are. */
static int64_t moved(int64_t time_ns, int64_t offset_ns)
{
    int64_t result;

    if (time_ns == IPS_FOREVER || time_ns == IPS_NO_TIME)
        return time_ns;
    if (__builtin_add_overflow(time_ns, offset_ns, &result))
        return offset_ns > 0 ? IPS_FOREVER : IPS_NO_TIME;
    return result;
}

size_t ips_ban_rows_from_events(const struct ips_ban_event *events, size_t count, int64_t offset_ns,
                                struct ips_ban_row *rows)
{
    size_t made = 0;

    for (const struct ips_ban_event *event = events; event < events + count; event++) {
        const struct ips_ban *ban = &event->ban;
        int64_t ends_ns = event->kind == IPS_EVENT_BANNED ? ban->expires_ns : event->time_ns;

        if (event->kind != IPS_EVENT_EXPIRED)
            rows[made++] = (struct ips_ban_row){
                .client = ban->client,
                .ended_by = event->kind,
                .jail = ban->jail,
                .origin = ban->origin,
                .repeats = ban->repeats,
                .since_ns = moved(ban->since_ns, offset_ns),
                .expires_ns = moved(ban->expires_ns, offset_ns),
                .ends_ns = moved(ends_ns, offset_ns),
                .failures = event->failures,
                .order = event - events,
            };
    }
    qsort(rows, made, sizeof *rows, compare_rows);
    return made;
}

static bool read_number(const char **text, char end, int64_t *number)
{
    const char *at = *text;
    bool negative = *at == '-';
    const char *digits = at += negative;
    uint64_t value = 0;

    while ((unsigned char)(*at - '0') <= 9)
        value = value * 10 + (*at++ - '0');
    *number = negative ? -value : value;
    *text = at + 1;
    return at > digits && at - digits <= 19 && *at == end;
}

bool ips_ban_rows_to_bans(const struct ips_network *clients, const uint16_t *jails,
                          const uint16_t *origins, const char *repeats, const char *since,
                          const char *expires, size_t count, int64_t offset_ns,
                          struct ips_ban *bans)
{
    for (size_t i = 0; i < count; i++) {
        char end = i + 1 < count ? ',' : 0;
        int64_t earlier, since_ns, expires_ns;

        if (!ips_ban_is_network(&clients[i]) || !read_number(&repeats, end, &earlier) ||
            !read_number(&since, end, &since_ns) || !read_number(&expires, end, &expires_ns))
            return false;
        bans[i] = (struct ips_ban){
            .client = clients[i],
            .jail = jails[i],
            .origin = origins[i],
            .repeats = earlier,
            .since_ns = moved(since_ns, -offset_ns),
            .expires_ns = moved(expires_ns, -offset_ns),
        };
    }
    return true;
}
