/* Keeps lines that a visitor has written into nginx's error log from passing for entries. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* One for each stream, zeroed at first. */
struct ips_nginx_entries {
    size_t suspect_bytes; /* at the start of the next text */
    size_t blanked_lines;
    bool is_error_log, is_in_user_name;
};

/*
 * Overwrites with NULs every line that may be part of an entry whose path holds newlines. `text` is
 * whole lines. Returns how much of it is settled: with `more_follows`, the rest must come again at
 * the start of the next text.
 */
size_t ips_nginx_entries_screen(struct ips_nginx_entries *entries, char *text, size_t length,
                                bool more_follows);
