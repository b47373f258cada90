/* More workers than there are slots for share one device, and each gets its own findings. */
#include "offload/device.h"

#include <pthread.h>

#define WORKERS 20
#define PACKETS 2000

static struct rig rig;

static void *dispatch(void *unused)
{
    for (uint8_t number; recv(rig.sockets[1], &number, 1, 0) == 1;) {
        search_slot(&rig.memory[number]);
        CHECK(send(rig.sockets[1], &number, 1, 0) == 1);
    }
    return unused;
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    worker->end = PACKETS;
    while (worker->taken < PACKETS)
        if (!step(worker))
            ips_slots_await_answer(rig.offload.slots);
    ips_lookahead_free(worker->lookahead);
    return NULL;
}

int main(void)
{
    static struct worker workers[WORKERS];
    pthread_t dispatcher, threads[WORKERS];
    size_t offloaded = 0;

    open_rig(&rig, (struct ips_offload_policy){true, 0, 0, 8000, 256, IPS_FOREVER}, IPS_FOREVER);
    CHECK(pthread_create(&dispatcher, NULL, dispatch, NULL) == 0);
    for (size_t i = 0; i < WORKERS; i++) {
        start_worker(&workers[i], &rig, 300 + 50 * i);
        CHECK(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    }
    for (size_t i = 0; i < WORKERS; i++) {
        pthread_join(threads[i], NULL);
        CHECK(workers[i].found == workers[i].offloaded);
        offloaded += workers[i].offloaded;
    }
    CHECK(offloaded >= PACKETS && ips_slots_fault(rig.offload.slots) == IPS_OFFLOAD_SOUND);
    shutdown(rig.sockets[0], SHUT_WR);
    pthread_join(dispatcher, NULL);
    close_rig(&rig);
}
