/*
 * A worker's way into the ban table. Bans are in the table as soon as they are added, and reach the
 * kernel in one update at commit. Workers call in holding a tracker's lock; the table never calls
 * out.
 */
#pragma once

#include "bans/ban.h"
#include "text/span.h"

#define IPS_EVIDENCE_LINES 5
#define IPS_EVIDENCE_LINE_BYTES 512

/* python: begin */
struct ips_ban_table;
/* python: end */

/* One for each thread. */
struct ips_ban_batch;

struct ips_ban_request {
    struct ips_network client;
    uint16_t jail;
    int64_t since_ns;  /* now in the daemon; the line's stamp in `ips scan` */
    int64_t record_ns; /* when the deciding record was written, for the latency histogram */
    uint32_t failures;
    uint32_t evidence_count, evidence_shed;
    struct ips_span evidence[IPS_EVIDENCE_LINES]; /* oldest first; valid during the call */
};

/* python: begin */
enum ips_ban_outcome {
    IPS_BAN_ADDED,
    IPS_BAN_PRESENT,   /* this jail bans the client already */
    IPS_BAN_PROTECTED, /* the allowlist covers the whole client */
    IPS_BAN_NO_ROOM,
    IPS_BAN_WRITE_FAILED, /* known only at commit, so a worker never sees it */
};
/* python: end */

struct ips_ban_batch *ips_ban_batch_new(struct ips_ban_table *table);
void ips_ban_batch_free(struct ips_ban_batch *batch);

void ips_ban_batch_begin(struct ips_ban_batch *batch);

/* Called for every failure. */
bool ips_ban_batch_protects(struct ips_ban_batch *batch, const struct ips_address *address);

/* Whether this jail's ban of the client ends after `time_ns`. Called for every untracked client. */
bool ips_ban_batch_is_banned(struct ips_ban_batch *batch, uint16_t jail,
                             const struct ips_network *client, int64_t time_ns);

/* Whether the table has outgrown the caches, so that look-ups are worth announcing. */
bool ips_ban_batch_is_large(const struct ips_ban_batch *batch);

/* Starts loading where the client's bans are listed or, once that has arrived, the first. */
void ips_ban_batch_prefetch(struct ips_ban_batch *batch, const struct ips_network *client,
                            bool record);

/* The jail's policy decides how long the ban lasts. */
enum ips_ban_outcome ips_ban_batch_add(struct ips_ban_batch *batch,
                                       const struct ips_ban_request *request, int64_t *expires_ns);

void ips_ban_batch_commit(struct ips_ban_batch *batch);
