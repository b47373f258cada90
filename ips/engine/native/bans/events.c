#include "bans/events.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FIRST_ROOM_BYTES 4096

bool ips_ban_queue_open(struct ips_ban_queue *queue, bool wanted)
{
    pthread_mutex_init(&queue->lock, NULL);
    queue->doorbell = wanted ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    return !wanted || queue->doorbell >= 0;
}

void ips_ban_queue_close(struct ips_ban_queue *queue)
{
    ips_ban_events_release(&queue->held);
    if (queue->doorbell >= 0)
        close(queue->doorbell);
}

void ips_ban_events_release(struct ips_ban_events *events)
{
    free(events->events);
    free(events->evidence);
    *events = (struct ips_ban_events){0};
}

/* Returns NULL, and leaves the buffer as it is, when out of memory. */
static void *with_room(void *buffer, size_t *room_bytes, size_t needed_bytes)
{
    if (needed_bytes <= *room_bytes)
        return buffer;
    buffer = realloc(buffer, 2 * needed_bytes + FIRST_ROOM_BYTES);
    if (buffer)
        *room_bytes = 2 * needed_bytes + FIRST_ROOM_BYTES;
    return buffer;
}

static struct ips_ban_event *append_event(struct ips_ban_queue *queue,
                                          const struct ips_ban_event *event)
{
    struct ips_ban_events *held = &queue->held;
    bool dispensable = event->kind == IPS_EVENT_BANNED || event->kind == IPS_EVENT_EXPIRED;

    if (dispensable && held->count >= IPS_BAN_EVENT_LIMIT)
        return NULL;
    void *events = with_room(held->events, &queue->event_room, (held->count + 1) * sizeof *event);
    if (!events)
        return NULL;
    held->events = events;
    return memcpy(&held->events[held->count++], event, sizeof *event);
}

static bool append_evidence(struct ips_ban_queue *queue, struct ips_ban_event *event,
                            const char *evidence)
{
    struct ips_ban_events *held = &queue->held;
    size_t bytes = held->evidence_bytes + event->evidence_bytes;
    char *buffer = bytes <= IPS_BAN_EVIDENCE_LIMIT_BYTES
                       ? with_room(held->evidence, &queue->evidence_room, bytes)
                       : NULL;

    if (!buffer) {
        event->evidence_bytes = event->evidence_lines = 0;
        return false;
    }
    memcpy(buffer + held->evidence_bytes, evidence + event->evidence_offset, event->evidence_bytes);
    event->evidence_offset = held->evidence_bytes;
    held->evidence = buffer;
    held->evidence_bytes = bytes;
    return true;
}

void ips_ban_queue_push(struct ips_ban_queue *queue, const struct ips_ban_event *event,
                        const char *evidence, uint64_t sequence)
{
    if (queue->doorbell < 0)
        return;
    pthread_mutex_lock(&queue->lock);
    struct ips_ban_event *queued = append_event(queue, event);
    uint64_t *first = queued ? &queue->held.first_sequence : &queue->held.first_shed;

    if (sequence && (!*first || sequence < *first))
        *first = sequence;
    if (!queued) {
        queue->held.shed++;
        queue->events_shed++;
    }
    if (event->evidence_bytes && !(queued && append_evidence(queue, queued, evidence)))
        queue->evidence_shed += event->evidence_lines;
    if (!queue->rung)
        queue->rung = eventfd_write(queue->doorbell, 1) == 0;
    pthread_mutex_unlock(&queue->lock);
}

void ips_ban_queue_take(struct ips_ban_queue *queue, struct ips_ban_events *events)
{
    eventfd_t ignored;

    pthread_mutex_lock(&queue->lock);
    if (queue->rung)
        eventfd_read(queue->doorbell, &ignored);
    *events = queue->held;
    queue->held = (struct ips_ban_events){0};
    queue->event_room = queue->evidence_room = 0;
    queue->rung = false;
    pthread_mutex_unlock(&queue->lock);
}
