#include "offload/lookahead.h"

#include "prefetch.h"

#include <stdlib.h>
#include <string.h>

#define BATCHES 8 /* under way at once, so that copying and searching overlap */
#define BATCH_FRAMES 2048

/*
 * Looking ahead is wasted on small payloads, on those whose findings come late, and on those that
 * nobody would have searched, such as ciphertext. Unless the policy says `always`, a long rest
 * begins as soon as a quarter of a stretch has been wasted.
 */
#define STRETCH_COST_BYTES (4 << 20)
#define REST_COST_BYTES (1 << 30)
#define FRAME_COST_BYTES 64 /* to look at a frame takes as long as to copy so many */

/* Frames are known by their places in the queue. */
struct batch {
    struct ips_slot *slot;
    uint64_t start, end;
    bool is_searched;
    uint32_t count, passed;
    uint64_t places[BATCH_FRAMES];
    struct ips_findings payloads[BATCH_FRAMES];
};

struct ips_lookahead {
    const struct ips_offload *offload;
    uint64_t taken, read; /* frames: by the worker, and by the second reader */
    bool is_long;         /* the queue */
    uint64_t rest_end;
    struct stretch {
        size_t frames, cost_bytes, used_bytes;
    } stretch;
    uint32_t first, count;
    struct batch batches[BATCHES];
};

struct ips_lookahead *ips_lookahead_new(const struct ips_offload *offload)
{
    struct ips_lookahead *lookahead = calloc(1, sizeof *lookahead);

    if (lookahead)
        lookahead->offload = offload;
    return lookahead;
}

static struct batch *oldest(struct ips_lookahead *lookahead)
{
    return lookahead->count ? &lookahead->batches[lookahead->first] : NULL;
}

static void weigh(struct ips_lookahead *lookahead, const struct batch *batch)
{
    struct stretch *stretch = &lookahead->stretch;

    stretch->frames += batch->end - batch->start;
    stretch->cost_bytes += (batch->end - batch->start) * FRAME_COST_BYTES;
    for (uint32_t i = 0; i < batch->count; i++) {
        stretch->cost_bytes += batch->payloads[i].length;
        stretch->used_bytes += batch->payloads[i].is_used ? batch->payloads[i].length : 0;
    }
    if (stretch->cost_bytes - stretch->used_bytes > STRETCH_COST_BYTES / 4)
        lookahead->rest_end =
            lookahead->taken + REST_COST_BYTES / stretch->cost_bytes * stretch->frames;
    else if (stretch->cost_bytes < STRETCH_COST_BYTES)
        return;
    *stretch = (struct stretch){0};
}

static void drop_oldest(struct ips_lookahead *lookahead)
{
    weigh(lookahead, oldest(lookahead));
    ips_slots_give_up(lookahead->offload->slots, oldest(lookahead)->slot);
    lookahead->first = (lookahead->first + 1) % BATCHES;
    lookahead->count--;
}

void ips_lookahead_forget(struct ips_lookahead *lookahead)
{
    while (lookahead->count)
        drop_oldest(lookahead);
    lookahead->taken = lookahead->read > lookahead->taken ? lookahead->read : lookahead->taken;
}

void ips_lookahead_free(struct ips_lookahead *lookahead)
{
    if (lookahead)
        ips_lookahead_forget(lookahead);
    free(lookahead);
}

bool ips_lookahead_replace(struct ips_lookahead **lookahead, const struct ips_offload *offload)
{
    ips_lookahead_free(*lookahead);
    *lookahead = offload ? ips_lookahead_new(offload) : NULL;
    return *lookahead || !offload;
}

static bool is_wanted(struct ips_lookahead *lookahead, const struct ips_queue *queue)
{
    const struct ips_offload_policy *policy = &lookahead->offload->policy;
    size_t bytes = queue->bytes;

    /* A small ring never holds as much as the thresholds, so its bytes weigh more. */
    if (queue->capacity_bytes < 2 * policy->high_queue_bytes)
        bytes = bytes * 2 * policy->high_queue_bytes / queue->capacity_bytes;
    lookahead->is_long =
        lookahead->is_long ? bytes >= policy->low_queue_bytes : bytes > policy->high_queue_bytes;
    return policy->always || (lookahead->is_long && lookahead->taken >= lookahead->rest_end);
}

static bool find_large_payload(struct ips_frame *frame, uint32_t least, struct ips_packet *packet)
{
    frame->needs_checksum = false; /* the inspector will see to that */
    return frame->length > least && ips_decode(frame, packet) == IPS_DECODED &&
           packet->length >= least;
}

/* False if there is no more to send for now. A payload that finds no room stays on the CPU. */
static bool send_batch(struct ips_lookahead *lookahead, const struct ips_queue *queue)
{
    const struct ips_offload *offload = lookahead->offload;
    struct batch *batch = &lookahead->batches[(lookahead->first + lookahead->count) % BATCHES];
    uint32_t filled = 0;
    bool has_more = true;
    struct ips_frame frame;
    struct ips_packet packet;

    batch->slot = NULL;
    batch->start = lookahead->read;
    batch->is_searched = false;
    batch->count = batch->passed = 0;
    while (filled < offload->policy.batch_bytes && lookahead->read - batch->start < BATCH_FRAMES &&
           (has_more = queue->read(queue->reader, &frame))) {
        uint64_t place = lookahead->read++;

        if (!find_large_payload(&frame, offload->policy.least_payload_bytes, &packet) ||
            packet.length > IPS_SLOT_PAYLOAD_BYTES - filled)
            continue;
        if (!batch->slot &&
            !(batch->slot = ips_slots_take(offload->slots, offload->policy.patience_ns)))
            return false;
        memcpy(batch->slot->text + filled, packet.payload, packet.length);
        batch->places[batch->count] = place;
        batch->payloads[batch->count++] = (struct ips_findings){
            packet.payload, packet.length, filled, batch->slot, &offload->literals, false};
        filled += packet.length;
    }
    batch->end = lookahead->read;
    if (batch->slot) {
        ips_slots_send(offload->slots, batch->slot, filled);
        lookahead->count++;
    } else {
        weigh(lookahead, batch);
    }
    return has_more;
}

size_t ips_lookahead_advance(struct ips_lookahead *lookahead, const struct ips_queue *queue,
                             size_t most)
{
    const struct ips_offload *offload = lookahead->offload;

    while (lookahead->count && oldest(lookahead)->end <= lookahead->taken)
        drop_oldest(lookahead);
    if (is_wanted(lookahead, queue)) {
        if (lookahead->read <= lookahead->taken) {
            lookahead->read = lookahead->taken;
            queue->rewind(queue->reader);
        }
        while (lookahead->count < BATCHES &&
               lookahead->read - lookahead->taken < BATCHES * BATCH_FRAMES &&
               send_batch(lookahead, queue))
            continue;
    }

    struct batch *batch = oldest(lookahead);
    if (!batch)
        return most;
    if (!batch->is_searched && batch->places[0] < lookahead->taken + most) {
        enum ips_slot_progress progress =
            ips_slots_progress(offload->slots, batch->slot, offload->policy.patience_ns);

        if (progress == IPS_SLOT_UNDER_WAY && offload->policy.always && !queue->is_crowded)
            return 0;
        batch->is_searched = progress == IPS_SLOT_SEARCHED;
    }
    return batch->end - lookahead->taken < most ? batch->end - lookahead->taken : most;
}

void ips_lookahead_attach(struct ips_lookahead *lookahead, struct ips_frame *frames, size_t count)
{
    struct batch *batch = oldest(lookahead);
    uint64_t first = lookahead->taken;

    lookahead->taken += count;
    for (; batch && batch->passed < batch->count && batch->places[batch->passed] < first + count;
         batch->passed++) {
        struct ips_findings *findings = &batch->payloads[batch->passed];

        if (!batch->is_searched)
            continue;
        frames[batch->places[batch->passed] - first].findings = findings;
        for (uint32_t at = 0; at < findings->length && at < 2048; at += IPS_OFFLOAD_CELL_BYTES)
            ips_prefetch(batch->slot->cells[(findings->start + at) / IPS_OFFLOAD_CELL_BYTES]);
    }
}

size_t ips_lookahead_await(struct ips_lookahead *lookahead, const struct ips_queue *queue,
                           size_t most)
{
    size_t count;

    while (!(count = ips_lookahead_advance(lookahead, queue, most)))
        ips_slots_await_answer(lookahead->offload->slots);
    return count;
}
