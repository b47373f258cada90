/* Time stamps. Finding one is cheap; turning it into a time is left until a line has matched. */
#pragma once

#include "clock.h"
#include "text/span.h"

/* One for each thread: it remembers the last stamp, and the local zone's offset. */
struct ips_stamp_reader;

struct ips_stamp_reader *ips_stamp_reader_new(void);
void ips_stamp_reader_free(struct ips_stamp_reader *reader);

/*
 * The Unix time of an envelope's stamp, or IPS_NO_TIME. A stamp with no zone is local time. One
 * with no year is from the latest year that does not put it well after `reference_ns`.
 */
int64_t ips_stamp_read_ns(struct ips_stamp_reader *reader, struct ips_span stamp,
                          int64_t reference_ns);

/* The same for a stamp that something else has taken apart. */
struct ips_stamp_fields;
int64_t ips_stamp_fields_ns(struct ips_stamp_reader *reader, const struct ips_stamp_fields *stamp,
                            int64_t reference_ns);
