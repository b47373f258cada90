#include "bus_guard.h"

#include "map.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

/* Entries are reused and never freed, so that the handler can walk them without a lock. */
static struct fipsring_bus_guard *_Atomic guards;
static struct sigaction previous_action;

static bool absorb(const char *address)
{
    for (struct fipsring_bus_guard *guard = guards; guard; guard = guard->next) {
        char *start = guard->start;

        if (start && (uintptr_t)address - (uintptr_t)start < guard->bytes) {
            guard->tripped = true;
            return fipsring_map_blank(start, guard->bytes);
        }
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    (void)context;
    if (info->si_code <= 0 || !absorb(info->si_addr)) {
        sigaction(number, &previous_action, NULL);
        raise(number);
    }
    errno = saved_errno;
}

/* Each time, because something else may have taken the signal since. */
static void install_handler(void)
{
    struct sigaction ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, replaced;

    if (sigaction(SIGBUS, &ours, &replaced) == 0 && replaced.sa_sigaction != on_bus_error)
        previous_action = replaced;
}

struct fipsring_bus_guard *fipsring_bus_guard_add(void *start, size_t bytes)
{
    struct fipsring_bus_guard *guard = guards;

    while (guard && atomic_exchange(&guard->taken, true))
        guard = guard->next;
    if (!guard) {
        if (!(guard = calloc(1, sizeof *guard)))
            return NULL;
        guard->taken = true;
        guard->next = guards;
        while (!atomic_compare_exchange_weak(&guards, &guard->next, guard))
            continue;
    }
    guard->tripped = false;
    guard->bytes = bytes;
    guard->start = start;
    install_handler();
    return guard;
}

void fipsring_bus_guard_remove(struct fipsring_bus_guard *guard)
{
    guard->start = NULL;
    guard->taken = false;
}
