#include "offload/slots.h"

#include "clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* The dispatcher can write all that is shared, so what is believed about a slot is kept here. */
struct record {
    bool is_taken, is_away; /* by a worker; with the dispatcher */
    uint32_t seal_at;
    int64_t sent_ns;
};

struct ips_slots {
    struct ips_slot *memory;
    int socket;
    uint64_t seal;
    uint32_t seal_number;
    int64_t hung_ns;
    pthread_mutex_t lock; /* of all below */
    enum ips_offload_fault fault;
    uint32_t sent_count, away_count;
    struct record records[IPS_OFFLOAD_SLOTS];
};

/* A suspend is not the device's fault, so this is not the daemon's usual clock. */
static int64_t now_ns(void)
{
    return ips_clock_read_ns(CLOCK_MONOTONIC);
}

struct ips_slots *ips_slots_new(struct ips_slot *memory, int socket, uint64_t seal,
                                uint32_t seal_number, int64_t hung_ns)
{
    struct ips_slots *slots = malloc(sizeof *slots);

    if (slots)
        *slots = (struct ips_slots){.memory = memory,
                                    .socket = socket,
                                    .seal = seal,
                                    .seal_number = seal_number,
                                    .hung_ns = hung_ns,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    return slots;
}

void ips_slots_free(struct ips_slots *slots)
{
    free(slots);
}

static void fail(struct ips_slots *slots, enum ips_offload_fault fault)
{
    slots->fault = slots->fault ?: fault;
}

static bool has_seal(const struct ips_slots *slots, uint8_t number)
{
    uint32_t at = slots->records[number].seal_at;
    const uint32_t *cell = slots->memory[number].cells[at / IPS_OFFLOAD_CELL_BYTES];
    uint32_t wanted = slots->seal_number * IPS_OFFLOAD_CELL_BYTES + at % IPS_OFFLOAD_CELL_BYTES;

    for (uint32_t i = 1; i < IPS_OFFLOAD_CELL_WORDS && i <= cell[0]; i++)
        if (cell[i] == wanted)
            return true;
    return cell[0] >= IPS_OFFLOAD_CELL_WORDS;
}

static void take_back(struct ips_slots *slots, uint8_t number)
{
    if (number >= IPS_OFFLOAD_SLOTS || !slots->records[number].is_away ||
        (slots->records[number].is_taken && !has_seal(slots, number))) {
        fail(slots, IPS_OFFLOAD_WRONG);
        return;
    }
    slots->records[number].is_away = false;
    slots->away_count--;
}

/* Takes back all that has come. Returns how long the oldest of the others has been away. */
static int64_t collect(struct ips_slots *slots)
{
    int64_t began_ns = now_ns(), longest_ns = 0;
    uint8_t numbers[IPS_OFFLOAD_SLOTS];

    if (slots->fault || !slots->away_count)
        return 0;

    ssize_t count = recv(slots->socket, numbers, sizeof numbers, MSG_DONTWAIT);
    if (!count || (count < 0 && errno != EAGAIN))
        fail(slots, IPS_OFFLOAD_GONE);
    for (ssize_t i = 0; i < count; i++)
        take_back(slots, numbers[i]);
    for (const struct record *it = slots->records; it < slots->records + IPS_OFFLOAD_SLOTS; it++)
        if (it->is_away && began_ns - it->sent_ns > longest_ns)
            longest_ns = began_ns - it->sent_ns;
    if (longest_ns > slots->hung_ns)
        fail(slots, IPS_OFFLOAD_HUNG);
    return longest_ns;
}

enum ips_offload_fault ips_slots_fault(struct ips_slots *slots)
{
    pthread_mutex_lock(&slots->lock);
    collect(slots);

    enum ips_offload_fault fault = slots->fault;
    pthread_mutex_unlock(&slots->lock);
    return fault;
}

/* The lowest number first, so that most of the memory is never touched. */
struct ips_slot *ips_slots_take(struct ips_slots *slots, int64_t patience_ns)
{
    struct ips_slot *taken = NULL;

    pthread_mutex_lock(&slots->lock);
    bool keeps_up = collect(slots) <= patience_ns && !slots->fault;

    for (size_t i = 0; keeps_up && !taken && i < IPS_OFFLOAD_SLOTS; i++) {
        if (!slots->records[i].is_taken && !slots->records[i].is_away) {
            slots->records[i].is_taken = true;
            taken = &slots->memory[i];
        }
    }
    pthread_mutex_unlock(&slots->lock);
    return taken;
}

void ips_slots_send(struct ips_slots *slots, struct ips_slot *slot, uint32_t payload_bytes)
{
    uint8_t number = slot - slots->memory;
    struct record *record = &slots->records[number];

    pthread_mutex_lock(&slots->lock);
    /* The seal moves, so that an earlier batch's findings do not pass for this one's. */
    uint32_t gap = slots->sent_count++ % IPS_OFFLOAD_CELL_BYTES;

    record->seal_at = payload_bytes + gap;
    memset(slot->text + payload_bytes, 0xa5, gap);
    memcpy(slot->text + record->seal_at, &slots->seal, sizeof slots->seal);
    slot->cells[record->seal_at / IPS_OFFLOAD_CELL_BYTES][0] = 0;
    slot->length = record->seal_at + sizeof slots->seal;
    record->is_away = true;
    record->sent_ns = now_ns();
    slots->away_count++;
    if (send(slots->socket, &number, 1, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        fail(slots, errno == EAGAIN ? IPS_OFFLOAD_HUNG : IPS_OFFLOAD_GONE);
    pthread_mutex_unlock(&slots->lock);
}

enum ips_slot_progress ips_slots_progress(struct ips_slots *slots, const struct ips_slot *slot,
                                          int64_t patience_ns)
{
    const struct record *record = &slots->records[slot - slots->memory];

    pthread_mutex_lock(&slots->lock);
    bool is_late = record->is_away && collect(slots) > patience_ns;
    enum ips_slot_progress progress = slots->fault       ? IPS_SLOT_LATE
                                      : !record->is_away ? IPS_SLOT_SEARCHED
                                      : is_late          ? IPS_SLOT_LATE
                                                         : IPS_SLOT_UNDER_WAY;

    pthread_mutex_unlock(&slots->lock);
    return progress;
}

void ips_slots_await_answer(const struct ips_slots *slots)
{
    poll(&(struct pollfd){.fd = slots->socket, .events = POLLIN}, 1, 10);
}

void ips_slots_give_up(struct ips_slots *slots, struct ips_slot *slot)
{
    pthread_mutex_lock(&slots->lock);
    slot->length = 0;
    slots->records[slot - slots->memory].is_taken = false;
    pthread_mutex_unlock(&slots->lock);
}
