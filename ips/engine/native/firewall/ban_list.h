/* Bans in bulk, as they are read from the kernel. */
#pragma once

#include "bans/ban.h"

/* python: begin */
/* All zero is an empty list. */
struct ips_ban_list {
    struct ips_ban *bans;
    size_t count, capacity;
};

void ips_ban_list_clear(struct ips_ban_list *list);

void ips_ban_list_keep_live(struct ips_ban_list *list, int64_t now_ns);

/* Keeps the bans of exactly this client or, with `within`, those inside it too. */
void ips_ban_list_keep_client(struct ips_ban_list *list, const struct ips_network *client,
                              bool within);

void ips_ban_list_keep_jail(struct ips_ban_list *list, uint16_t jail);

/* Replaces each ban's jail by `numbers[jail]`. */
void ips_ban_list_renumber(struct ips_ban_list *list, const uint16_t *numbers);

/* Adds one to `counts[jail]` for each ban. */
void ips_ban_list_count_jails(const struct ips_ban_list *list, uint32_t *counts);
/* python: end */

/* Sorts the bans from `start` on, which share a jail, and keeps one for each client. */
void ips_ban_list_drop_repeats(struct ips_ban_list *list, size_t start);

/* Returns false when out of memory. */
bool ips_ban_list_append(struct ips_ban_list *list, const struct ips_ban *ban);
