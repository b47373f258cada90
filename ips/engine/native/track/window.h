/*
 * One client's recent failures. Up to a `maxretry` of 64 every stamp is kept. Above that, failures
 * are kept in equal groups, each under its oldest stamp, which can ban late but never early.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ips_window_shape {
    uint32_t maxretry, group_size, stamp_count;
    int64_t findtime_ns;
};

/* It starts zeroed, and has room for the shape's `stamp_count`. */
struct ips_window {
    uint32_t failures; /* that the stamps stand for */
    uint32_t spare;    /* for the owner */
    int64_t stamps[];
};

struct ips_window_shape ips_window_shape_for(uint32_t maxretry, int64_t findtime_ns);

/* Returns whether this failure makes `maxretry` within `findtime`. */
bool ips_window_add(const struct ips_window_shape *shape, struct ips_window *window,
                    int64_t time_ns);

/* The stamp that the window's `nth` failure is kept under, from 0 and oldest first. */
int64_t ips_window_stamp(const struct ips_window_shape *shape, const struct ips_window *window,
                         uint32_t nth);

/* The failures that could still lead to a ban. */
uint32_t ips_window_live(const struct ips_window_shape *shape, const struct ips_window *window,
                         int64_t now_ns);
