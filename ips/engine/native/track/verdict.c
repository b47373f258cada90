#include "track/verdict.h"

#include "clock.h"

bool ips_verdict_ban(struct ips_ban_table *table, uint16_t jail, const struct ips_network *client,
                     uint32_t failures, const struct ips_span *evidence, size_t evidence_count)
{
    struct ips_ban_batch *batch = ips_ban_batch_new(table);
    struct ips_ban_request request = {
        .client = *client,
        .jail = jail,
        .since_ns = ips_clock_now_ns(),
        .record_ns = IPS_NO_TIME,
        .failures = failures,
    };

    if (!batch)
        return false;
    for (size_t i = 0; i < evidence_count && i < IPS_EVIDENCE_LINES; i++)
        request.evidence[request.evidence_count++] = evidence[i];
    ips_ban_batch_add(batch, &request, NULL);
    ips_ban_batch_free(batch); /* which commits it */
    return true;
}

void ips_verdict_forget(struct ips_tracker *tracker, uint16_t jail,
                        const struct ips_ban_event *events, size_t count, bool only_remote_bans)
{
    for (const struct ips_ban_event *event = events; event < events + count; event++) {
        const struct ips_ban *ban = &event->ban;
        bool is_remote_ban = ban->origin && event->kind == IPS_EVENT_BANNED;

        /* A network's ban leaves its clients' counts alone, as it does when it is made here. */
        if (ban->jail == jail && (is_remote_ban || !only_remote_bans) &&
            ban->client.prefix >= ips_tracker_client(tracker, &ban->client.address).prefix)
            ips_tracker_forget(tracker, &ban->client);
    }
}
