/* Starts a thread that may read sources. */
#pragma once

#include <pthread.h>
#include <signal.h>

/*
 * Signals are for Python's thread, but for faults: a ring's reader catches SIGBUS. Returns 0 or an
 * errno.
 */
static inline int ips_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t blocked, before;

    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
