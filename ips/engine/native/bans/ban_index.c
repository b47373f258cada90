#include "bans/ban_index.h"

#include <stdlib.h>

#define FIRST_SIZE 16

void ips_ban_index_clear(struct ips_ban_index *index)
{
    free(index->records);
    free(index->chains);
    free(index->heap);
    *index = (struct ips_ban_index){0};
}

static void chain(struct ips_ban_index *index, uint32_t number)
{
    uint32_t *head = ips_ban_index_chain(index, index->records[number].hash);

    index->records[number].next = *head;
    *head = number;
}

/* Called only when every record is in use. */
static bool grow(struct ips_ban_index *index)
{
    uint32_t size = index->size ? index->size * 2 : FIRST_SIZE;
    void *records = reallocarray(index->records, size, sizeof *index->records);
    void *heap = reallocarray(index->heap, size, sizeof *index->heap);

    index->records = records ?: index->records;
    index->heap = heap ?: index->heap;
    uint32_t *chains =
        records && heap ? calloc(size, IPS_BAN_CHAINS_PER_RECORD * sizeof *chains) : NULL;
    if (!chains)
        return false;
    free(index->chains);
    index->chains = chains;
    index->size = size;
    index->end = index->end ?: 1;
    for (uint32_t number = 1; number < index->end; number++)
        chain(index, number);
    return true;
}

uint32_t ips_ban_index_add(struct ips_ban_index *index, const struct ips_ban *ban, uint32_t hash)
{
    uint32_t number = index->free_list;

    if (number)
        index->free_list = index->records[number].next;
    else if (index->end < index->size || grow(index))
        number = index->end++;
    else
        return 0;
    index->records[number] =
        (struct ips_ban_record){.ban = *ban, .hash = hash, .state = IPS_BAN_PENDING};
    chain(index, number);
    index->count++;
    return number;
}

static void place(struct ips_ban_index *index, uint32_t at, struct ips_ban_deadline deadline)
{
    index->heap[at] = deadline;
    index->records[deadline.record].deadline = at;
}

/* Moves the hole at `at` up or down to where the deadline belongs, and fills it. */
static void sift(struct ips_ban_index *index, uint32_t at, struct ips_ban_deadline deadline)
{
    const struct ips_ban_deadline *heap = index->heap;

    for (; at > 1 && heap[at / 2].expires_ns > deadline.expires_ns; at /= 2)
        place(index, at, heap[at / 2]);
    for (uint32_t child; (child = at * 2) <= index->heap_count; at = child) {
        child += child < index->heap_count && heap[child + 1].expires_ns < heap[child].expires_ns;
        if (heap[child].expires_ns >= deadline.expires_ns)
            break;
        place(index, at, heap[child]);
    }
    place(index, at, deadline);
}

void ips_ban_index_schedule(struct ips_ban_index *index, uint32_t number)
{
    const struct ips_ban_record *record = &index->records[number];
    uint32_t at = record->deadline ?: ++index->heap_count;

    sift(index, at, (struct ips_ban_deadline){record->ban.expires_ns, number});
}

void ips_ban_index_remove(struct ips_ban_index *index, uint32_t number)
{
    struct ips_ban_record *record = &index->records[number];
    uint32_t *link = ips_ban_index_chain(index, record->hash);

    if (record->deadline) {
        struct ips_ban_deadline last = index->heap[index->heap_count--];

        if (last.record != number)
            sift(index, record->deadline, last);
    }
    while (*link != number)
        link = &index->records[*link].next;
    *link = record->next;
    record->state = IPS_BAN_UNUSED;
    record->next = index->free_list;
    index->free_list = number;
    if (--index->count == 0)
        ips_ban_index_clear(index);
}
