/* Turns the journal's current entry into a record: `<pri>RFC3339 host tag[pid]: message`. */
#pragma once

#include "sources/journal_library.h"
#include "sources/source.h"

/* Whether the batch has room for the largest entry. */
bool ips_journal_entry_fits(const struct ips_batch *batch);

/* An entry that is oversized, or is journald's word of suppressed ones, is counted instead. */
void ips_journal_entry_take(struct sd_journal *journal, struct ips_batch *batch,
                            struct ips_source *source);
