#include "packets/pieces.h"

static bool outranks(const struct ips_piece *piece, uint32_t start, uint32_t length)
{
    return piece->start == start ? piece->length >= length : ips_is_before(piece->start, start);
}

enum ips_piece_fate ips_pieces_add(struct ips_pieces *pieces, struct ips_budget *budget,
                                   uint32_t start, const uint8_t *bytes, uint32_t length)
{
    struct ips_piece *before = NULL, *after = pieces->first;

    if (pieces->last && outranks(pieces->last, start, length))
        after = pieces->last;
    for (; after && outranks(after, start, length); after = after->next)
        before = after;
    if (before && !ips_is_before(before->start + before->length, start + length))
        return IPS_PIECE_REDUNDANT;

    struct ips_piece *piece = NULL;
    if (pieces->count < IPS_PIECES_MAX)
        piece = ips_budget_take(budget, sizeof *piece + length);
    if (!piece)
        return IPS_PIECE_NO_ROOM;
    *piece = (struct ips_piece){after, start, length};
    memcpy(piece->bytes, bytes, length);
    *(before ? &before->next : &pieces->first) = piece;
    if (!after)
        pieces->last = piece;
    pieces->count++;
    pieces->bytes += length;

    bool overlaps = (before && ips_is_before(start, before->start + before->length)) ||
                    (after && ips_is_before(after->start, start + length));
    return overlaps ? IPS_PIECE_OVERLAPS : IPS_PIECE_ADDED;
}

void ips_pieces_drop_first(struct ips_pieces *pieces, struct ips_budget *budget)
{
    struct ips_piece *piece = pieces->first;

    pieces->first = piece->next;
    if (!pieces->first)
        pieces->last = NULL;
    pieces->count--;
    pieces->bytes -= piece->length;
    ips_budget_give(budget, piece, sizeof *piece + piece->length);
}

void ips_pieces_clear(struct ips_pieces *pieces, struct ips_budget *budget)
{
    while (pieces->first)
        ips_pieces_drop_first(pieces, budget);
}
