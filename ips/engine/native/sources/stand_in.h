/*
 * Lets a source's own thread handle a batch in the place of a sleeping worker. Waking that worker
 * would take longer than the batch does.
 */
#pragma once

#include <pthread.h>

struct ips_source;

/* It starts zeroed, as glibc's and musl's mutexes may. */
struct ips_stand_in {
    pthread_mutex_t lock;
    /* Must not wait for whoever may be changing the stand-in. It may decline, and do nothing. */
    void (*serve)(void *workers, struct ips_source *source);
    void *workers; /* or NULL */
};

/* On return, no thread is serving for the workers that it had before. */
static inline void ips_stand_in_set(struct ips_stand_in *stand_in,
                                    void (*serve)(void *, struct ips_source *), void *workers)
{
    pthread_mutex_lock(&stand_in->lock);
    stand_in->serve = serve;
    stand_in->workers = workers;
    pthread_mutex_unlock(&stand_in->lock);
}

static inline void ips_stand_in_serve(struct ips_stand_in *stand_in, struct ips_source *source)
{
    pthread_mutex_lock(&stand_in->lock);
    if (stand_in->workers)
        stand_in->serve(stand_in->workers, source);
    pthread_mutex_unlock(&stand_in->lock);
}
