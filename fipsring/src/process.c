#include "process.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

_Atomic uint64_t *fipsring_process_mark;
static _Atomic uint64_t last_generation;
static int init_error;

static void map_mark(void)
{
    size_t bytes = sizeof *fipsring_process_mark;
    void *page = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (page == MAP_FAILED || madvise(page, bytes, MADV_WIPEONFORK) < 0)
        init_error = -errno;
    else
        fipsring_process_mark = page;
}

int fipsring_process_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, map_mark);
    return init_error;
}

uint64_t fipsring_process_new_generation(void)
{
    uint64_t current = 0, fresh = ++last_generation;

    return atomic_compare_exchange_strong(fipsring_process_mark, &current, fresh) ? fresh : current;
}
