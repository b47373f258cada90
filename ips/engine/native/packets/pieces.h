/*
 * Bytes that wait for the bytes before them: TCP segments out of order, and IP fragments.
 *
 * Where pieces overlap, the one that starts first wins; of two that start together the longer, and
 * then the older. That is how Linux treats TCP segments, so rules see what the service will read.
 */
#pragma once

#include "packets/budget.h"

#define IPS_PIECES_MAX 8192

struct ips_piece {
    struct ips_piece *next;
    uint32_t start, length;
    uint8_t bytes[];
};

/* In order of precedence. All zero is empty. */
struct ips_pieces {
    struct ips_piece *first, *last;
    uint32_t count, bytes;
};

enum ips_piece_fate {
    IPS_PIECE_ADDED,
    IPS_PIECE_OVERLAPS,  /* added too */
    IPS_PIECE_REDUNDANT, /* an earlier piece covers it */
    IPS_PIECE_NO_ROOM,
};

/* Positions wrap around, like sequence numbers. */
static inline bool ips_is_before(uint32_t position, uint32_t other)
{
    return (int32_t)(position - other) < 0;
}

enum ips_piece_fate ips_pieces_add(struct ips_pieces *pieces, struct ips_budget *budget,
                                   uint32_t start, const uint8_t *bytes, uint32_t length);
void ips_pieces_drop_first(struct ips_pieces *pieces, struct ips_budget *budget);
void ips_pieces_clear(struct ips_pieces *pieces, struct ips_budget *budget);
