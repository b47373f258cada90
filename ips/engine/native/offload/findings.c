#include "offload/findings.h"

#include <string.h>

#define RECENT_LITERALS 32

struct search {
    const struct ips_literals *literals;
    const struct ips_group *group;
    match_event_handler report;
    void *context;
    uint32_t recent[RECENT_LITERALS]; /* numbers plus one: a repeat would tell nothing new */
};

/* The device ignores case, groups, and where one payload ends. */
static void confirm(struct search *search, uint32_t number, const uint8_t *bytes, uint32_t room)
{
    uint32_t *recent = &search->recent[number % RECENT_LITERALS];

    if (number >= search->literals->count || *recent == number + 1)
        return;

    const struct ips_literal_rules *sharing = &search->literals->items[number];
    const struct ips_signature *first =
        search->literals->rules->signatures.items[sharing->signatures[0]];
    if (first->fast_length > room ||
        (!first->fast_nocase && memcmp(bytes, first->fast_pattern, first->fast_length) != 0))
        return;
    *recent = number + 1;
    for (uint32_t i = 0; i < sharing->count; i++)
        if (ips_group_has(search->group, sharing->signatures[i]))
            search->report(sharing->signatures[i], 0, 0, 0, search->context);
}

bool ips_findings_report(struct ips_findings *findings, const struct ips_group *group,
                         const uint8_t *bytes, uint32_t length, match_event_handler report,
                         void *context)
{
    uintptr_t skipped = (uintptr_t)bytes - (uintptr_t)findings->payload;

    if (skipped > findings->length || length > findings->length - skipped)
        return false;

    struct search search = {findings->literals, group, report, context, {0}};
    uint32_t start = findings->start + skipped, end = start + length;

    for (uint32_t base = start - start % IPS_OFFLOAD_CELL_BYTES; base < end;
         base += IPS_OFFLOAD_CELL_BYTES) {
        /* Each word is read once, since the dispatcher could change it after a check. */
        const volatile uint32_t *cell = findings->slot->cells[base / IPS_OFFLOAD_CELL_BYTES];
        uint32_t count = cell[0];

        if (count >= IPS_OFFLOAD_CELL_WORDS)
            return false;
        for (uint32_t i = 1; i <= count; i++) {
            uint32_t finding = cell[i], at = base + finding % IPS_OFFLOAD_CELL_BYTES;

            if (at >= start && at < end)
                confirm(&search, finding / IPS_OFFLOAD_CELL_BYTES, bytes + (at - start), end - at);
        }
    }
    return findings->is_used = true;
}
