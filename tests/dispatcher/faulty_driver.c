/* Stands before the real OpenCL library, and does FAULT before every search after the 20th. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef int run(void *, void *, unsigned, void *, void *, void *, unsigned, void *, void *);

int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned dimensions, void *offset,
                           void *items, void *group_items, unsigned count, void *events,
                           void *event)
{
    static atomic_int searches;
    run *real = dlsym(RTLD_NEXT, __func__);

    if (++searches > 20) {
        FAULT;
    }
    return real(queue, kernel, dimensions, offset, items, group_items, count, events, event);
}
