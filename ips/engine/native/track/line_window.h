/*
 * A jail's latest lines, for patterns that span several. The matcher keeps nothing between batches,
 * so these patterns run here, where lines come in order. The window holds the filter's `max_lines`,
 * or fewer if those come to more than IPS_LINE_WINDOW_BYTES.
 */
#pragma once

#include "match/line_filter.h"

/* python: begin */
struct ips_line_window;

/* The filter must outlast it. */
struct ips_line_window *ips_line_window_new(const struct ips_line_filter *filter);
void ips_line_window_free(struct ips_line_window *window);

struct ips_line_explanation {
    struct ips_line_verdict verdict; /* its spans last until the window's next line */
    struct ips_span stamp;           /* in the line */
};

/*
 * Takes one line with every rule tried, for `ips scan --explain`. The line is no longer than
 * IPS_RECORD_MAX_BYTES. False when out of memory.
 */
bool ips_line_window_explain(struct ips_line_window *window, const char *line, size_t length,
                             struct ips_line_explanation *explanation);
/* python: end */

/* Gives each of this jail's held hits the verdict on the lines that end with it. */
void ips_line_window_apply(struct ips_line_window *window, struct ips_hits *hits, uint16_t jail);
