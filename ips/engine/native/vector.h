/* Arrays that grow to what a batch needs, and are then reused. */
#pragma once

#include <stdlib.h>

#define IPS_VECTOR(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* A batch bounds every vector. Going on without memory would lose records uncounted. */
static inline void *ips_vector_grow(void *items, size_t *capacity, size_t item_bytes)
{
    *capacity = *capacity ? *capacity * 2 : 64;
    items = reallocarray(items, *capacity, item_bytes);
    if (!items)
        abort();
    return items;
}

/* Gives a pointer to a new last item, which is not initialised. */
#define IPS_VECTOR_PUSH(vector)                                                                    \
    ((vector)->count == (vector)->capacity                                                         \
         ? (vector)->items =                                                                       \
               ips_vector_grow((vector)->items, &(vector)->capacity, sizeof *(vector)->items)      \
         : NULL,                                                                                   \
     &(vector)->items[(vector)->count++])
