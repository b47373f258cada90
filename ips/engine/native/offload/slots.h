/*
 * Memory that the workers share with the dispatcher. A worker fills a slot with payloads, and sends
 * its number on a socket. The number comes back when the device has written its findings there.
 * The two system calls also order the memory. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* python: begin */
#define IPS_OFFLOAD_SLOTS 128
#define IPS_OFFLOAD_TEXT_BYTES 1048576
#define IPS_OFFLOAD_CELL_BYTES 512
#define IPS_OFFLOAD_CELL_WORDS 64

/*
 * So many bytes of the text make a cell. Its first word is the number of literals that start there.
 * The others hold as many of them as fit, each as its number * IPS_OFFLOAD_CELL_BYTES + its offset.
 */
struct ips_slot {
    uint8_t text[IPS_OFFLOAD_TEXT_BYTES];
    uint32_t cells[IPS_OFFLOAD_TEXT_BYTES / IPS_OFFLOAD_CELL_BYTES][IPS_OFFLOAD_CELL_WORDS];
    uint32_t length; /* of the text; 0 once nobody wants the findings */
    uint32_t padding[1023];
};

enum ips_offload_fault {
    IPS_OFFLOAD_SOUND,
    IPS_OFFLOAD_GONE,  /* the dispatcher has closed its socket */
    IPS_OFFLOAD_HUNG,  /* a slot has not come back */
    IPS_OFFLOAD_WRONG, /* one came back unasked, or without its seal */
};

struct ips_slots;

/*
 * The memory and the socket must outlive it. Every text ends with `seal`, which is literal number
 * `seal_number`: a device that has not found it has not searched. NULL when out of memory.
 */
struct ips_slots *ips_slots_new(struct ips_slot *memory, int socket, uint64_t seal,
                                uint32_t seal_number, int64_t hung_ns);
void ips_slots_free(struct ips_slots *slots);
/* After a fault, no slot is given out again. */
enum ips_offload_fault ips_slots_fault(struct ips_slots *slots);
/* python: end */

/* The rest is for the seal. */
#define IPS_SLOT_PAYLOAD_BYTES (IPS_OFFLOAD_TEXT_BYTES - 2 * IPS_OFFLOAD_CELL_BYTES)

enum ips_slot_progress {
    IPS_SLOT_UNDER_WAY,
    IPS_SLOT_LATE,
    IPS_SLOT_SEARCHED,
};

/* NULL if none is free, or while the device is later than `patience_ns` with any. */
struct ips_slot *ips_slots_take(struct ips_slots *slots, int64_t patience_ns);
void ips_slots_send(struct ips_slots *slots, struct ips_slot *slot, uint32_t payload_bytes);
enum ips_slot_progress ips_slots_progress(struct ips_slots *slots, const struct ips_slot *slot,
                                          int64_t patience_ns);
/* Waits for a moment at most, since another thread may take the answer. */
void ips_slots_await_answer(const struct ips_slots *slots);
/* Of one that was sent, whether or not it has come back. */
void ips_slots_give_up(struct ips_slots *slots, struct ips_slot *slot);
