/* A further reader. It writes nothing to the ring, so it holds nobody back and can be overtaken. */
#pragma once

#include "reader.h"

/* Starts as zeros. */
struct fipsring_observed_lane {
    uint64_t position;
    uint32_t next_sequence;
    bool started;    /* `next_sequence` is known */
    uint64_t missed; /* records that were overwritten, or garbage, before it got to them */
};

/* Goes to the oldest record that the lane still holds, or else to the lane's end. */
void fipsring_observer_start(const struct fipsring_reader *reader, size_t lane, bool at_oldest,
                             struct fipsring_observed_lane *observed);

/*
 * Copies the next records to a buffer of FIPSRING_CHUNK_MAX_BYTES, and returns their bytes, all of
 * which fipsring_reader_parse accepts. Zero when there are none just now.
 */
size_t fipsring_observer_read(const struct fipsring_reader *reader, size_t lane,
                              struct fipsring_observed_lane *observed, char *chunk);
