/* A device that answers when the test says so, and a queue of like packets for it. */
#pragma once

#include "check.h"
#include "clock.h"
#include "offload/lookahead.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEADER_BYTES 20
#define SEAL_NUMBER 1

struct rig {
    struct ips_ruleset *rules;
    struct ips_slot *memory;
    int sockets[2]; /* the workers', and the device's */
    struct ips_literal_rules literal;
    uint32_t signature;
    struct ips_offload offload;
};

struct worker {
    struct ips_lookahead *lookahead;
    struct ips_queue queue;
    const struct ips_group *group;
    uint8_t packet[1500];
    uint32_t payload_bytes;
    size_t taken, read, end;
    size_t offloaded, found; /* packets */
    bool searches_nothing;
};

static const char literal[4] = "evil", seal[8] = "the seal";

static inline void open_rig(struct rig *rig, struct ips_offload_policy policy, int64_t hung_ns)
{
    struct ips_signature signature = {
        .fast_pattern = literal, .fast_length = sizeof literal, .label = ""};
    uint64_t seal_word;

    *rig = (struct rig){.rules = ips_ruleset_new(), .literal = {1, &rig->signature}};
    CHECK(ips_ruleset_add_signature(rig->rules, &signature) == 0);
    CHECK(ips_ruleset_add_group(rig->rules, &rig->signature, 1) == 0);
    rig->memory = mmap(NULL, IPS_OFFLOAD_SLOTS * sizeof *rig->memory, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, rig->sockets) == 0);
    memcpy(&seal_word, seal, sizeof seal);
    rig->offload = (struct ips_offload){
        ips_slots_new(rig->memory, rig->sockets[0], seal_word, SEAL_NUMBER, hung_ns),
        {rig->rules, &rig->literal, 1},
        policy,
    };
}

static inline void close_rig(struct rig *rig)
{
    ips_slots_free(rig->offload.slots);
    munmap(rig->memory, IPS_OFFLOAD_SLOTS * sizeof *rig->memory);
    close(rig->sockets[0]);
    close(rig->sockets[1]);
    ips_ruleset_free(rig->rules);
}

static inline void list_all(struct ips_slot *slot, const char *text, size_t size, uint32_t number)
{
    const uint8_t *at = slot->text, *end = at + slot->length;

    for (; (at = memmem(at, end - at, text, size)); at++) {
        uint32_t *cell = slot->cells[(at - slot->text) / IPS_OFFLOAD_CELL_BYTES];

        cell[++cell[0]] =
            number * IPS_OFFLOAD_CELL_BYTES + (at - slot->text) % IPS_OFFLOAD_CELL_BYTES;
    }
}

static inline void search_slot(struct ips_slot *slot)
{
    for (uint32_t at = 0; at < slot->length; at += IPS_OFFLOAD_CELL_BYTES)
        slot->cells[at / IPS_OFFLOAD_CELL_BYTES][0] = 0;
    list_all(slot, literal, sizeof literal, 0);
    list_all(slot, seal, sizeof seal, SEAL_NUMBER);
}

/* Returns how many batches were waiting. */
static inline size_t answer(struct rig *rig, void (*search)(struct ips_slot *))
{
    size_t count = 0;

    for (uint8_t number; recv(rig->sockets[1], &number, 1, MSG_DONTWAIT) == 1; count++) {
        search(&rig->memory[number]);
        CHECK(send(rig->sockets[1], &number, 1, 0) == 1);
    }
    return count;
}

static inline struct ips_frame frame_of(const struct worker *worker)
{
    uint32_t length = HEADER_BYTES + worker->payload_bytes;

    return (struct ips_frame){
        .bytes = worker->packet, .length = length, .wire_length = length, .link = IPS_LINK_RAW};
}

static inline void rewind_queue(void *reader)
{
    struct worker *worker = reader;

    worker->read = worker->taken;
}

static inline bool read_queue(void *reader, struct ips_frame *frame)
{
    struct worker *worker = reader;

    *frame = frame_of(worker);
    return worker->read < worker->end && ++worker->read;
}

/* Its queue has no end at first, and says that it is long. */
static inline void start_worker(struct worker *worker, struct rig *rig, uint32_t payload_bytes)
{
    uint32_t length = HEADER_BYTES + payload_bytes;

    *worker = (struct worker){
        .lookahead = ips_lookahead_new(&rig->offload),
        .queue = {rewind_queue, read_queue, worker, 1 << 30, SIZE_MAX, false},
        .group = rig->rules->groups.items[0],
        .packet = {0x45, 0, length >> 8, length & 255, [8] = 64, 253},
        .payload_bytes = payload_bytes,
        .end = SIZE_MAX,
    };
    memcpy(worker->packet + length - sizeof literal, literal, sizeof literal);
}

static inline int note_found(unsigned id, unsigned long long from, unsigned long long to,
                             unsigned flags, void *worker)
{
    (void)from, (void)to, (void)flags;
    CHECK(id == 0);
    ((struct worker *)worker)->found++;
    return 0;
}

/* Returns how many packets it took. */
static inline size_t step(struct worker *worker)
{
    struct ips_frame frames[32];
    size_t count = ips_lookahead_advance(worker->lookahead, &worker->queue, 32);

    for (size_t i = 0; i < count; i++)
        frames[i] = frame_of(worker);
    ips_lookahead_attach(worker->lookahead, frames, count);
    for (size_t i = 0; i < count && !worker->searches_nothing; i++)
        worker->offloaded +=
            frames[i].findings &&
            ips_findings_report(frames[i].findings, worker->group, worker->packet + HEADER_BYTES,
                                worker->payload_bytes, note_found, worker);
    worker->taken += count;
    return count;
}
