/* Heap memory that is held for traffic, and counted so that its owner can keep it under a cap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define IPS_BUDGET_OVERHEAD_BYTES 24 /* the allocator's, for each block */

struct ips_budget {
    size_t used_bytes, cap_bytes;
};

/* Bytes that grow at the end. All zero is empty. */
struct ips_buffer {
    uint8_t *bytes;
    uint32_t length, capacity;
};

static inline bool ips_budget_is_exceeded(const struct ips_budget *budget)
{
    return budget->used_bytes > budget->cap_bytes;
}

/* Does not look at the cap: owners evict between packets, when nothing is in use. */
static inline void *ips_budget_take(struct ips_budget *budget, size_t bytes)
{
    void *block = malloc(bytes);

    if (block)
        budget->used_bytes += bytes + IPS_BUDGET_OVERHEAD_BYTES;
    return block;
}

static inline void ips_budget_give(struct ips_budget *budget, void *block, size_t bytes)
{
    if (block) {
        budget->used_bytes -= bytes + IPS_BUDGET_OVERHEAD_BYTES;
        free(block);
    }
}

static inline void ips_buffer_release(struct ips_buffer *buffer, struct ips_budget *budget)
{
    ips_budget_give(budget, buffer->bytes, buffer->capacity);
    *buffer = (struct ips_buffer){0};
}

/* Room for `length` bytes in all. It grows fast, so that a long message is seldom moved. */
static inline bool ips_buffer_reserve(struct ips_buffer *buffer, struct ips_budget *budget,
                                      uint32_t length)
{
    if (length <= buffer->capacity)
        return true;

    uint32_t capacity = buffer->capacity ? buffer->capacity : 128, kept = buffer->length;
    while (capacity < length)
        capacity += capacity < 8192 ? 3 * capacity : 28672;
    uint8_t *bytes = ips_budget_take(budget, capacity);
    if (!bytes)
        return false;
    if (kept)
        memcpy(bytes, buffer->bytes, kept);
    ips_buffer_release(buffer, budget);
    *buffer = (struct ips_buffer){bytes, kept, capacity};
    return true;
}

static inline bool ips_buffer_append(struct ips_buffer *buffer, struct ips_budget *budget,
                                     const uint8_t *bytes, uint32_t length)
{
    if (!ips_buffer_reserve(buffer, budget, buffer->length + length))
        return false;
    if (length)
        memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    return true;
}

/* Takes `count` bytes out, from `start` on. */
static inline void ips_buffer_cut(struct ips_buffer *buffer, uint32_t start, uint32_t count)
{
    if (!count)
        return;
    memmove(buffer->bytes + start, buffer->bytes + start + count, buffer->length - start - count);
    buffer->length -= count;
}
