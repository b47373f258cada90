/* Reading a ring that cannot be trusted: bytes are copied out first, and parsed only then. */
#pragma once

#include "bus_guard.h"
#include "cursor.h"
#include "map.h"

#include <string.h>

/* What one copy takes, unless its first record is larger. It stays in the cache for the matcher. */
#define FIPSRING_CHUNK_BYTES 65536
#define FIPSRING_CHUNK_MAX_BYTES FIPSRING_SPAN_MAX_BYTES

enum fipsring_health {
    FIPSRING_SOUND,
    FIPSRING_TRUNCATED,
    FIPSRING_OVERWRITTEN,
    FIPSRING_REPLACED, /* or deleted */
};

struct fipsring_reader {
    struct fipsring_map map;
    struct fipsring_bus_guard *guard;
    int fd;
};

/* Keeps a duplicate of `fd`. Returns 0 or a negative errno; fipsring_open lists special ones. */
int fipsring_reader_open(struct fipsring_reader *reader, int fd, bool writable);
void fipsring_reader_close(struct fipsring_reader *reader);

enum fipsring_health fipsring_reader_health(const struct fipsring_reader *reader);

/* Both cursors of a lane. Read at work they may be further apart than they ever were. */
void fipsring_reader_cursors(const struct fipsring_reader *reader, size_t lane,
                             struct fipsring_cursor *consumed, struct fipsring_cursor *written);

/* From the mutex's futex word: the mutex itself is never locked. */
bool fipsring_reader_lane_has_writer(const struct fipsring_reader *reader, size_t lane);

/*
 * Copies from the record at `position`, of `available` bytes, to a buffer of
 * FIPSRING_CHUNK_MAX_BYTES. Returns how many it took; any record but the first may be cut.
 */
size_t fipsring_reader_copy(const struct fipsring_reader *reader, size_t lane, uint64_t position,
                            uint64_t available, char *chunk);

/* If so, what was copied may be zeros. */
static inline bool fipsring_reader_is_truncated(const struct fipsring_reader *reader)
{
    return reader->guard->tripped;
}

struct fipsring_parsed {
    enum fipsring_kind kind;
    uint64_t time_ns;
    uint32_t sequence;
    uint32_t offset, length; /* of the payload, in the chunk */
};

/* Takes the record at `*at`, if it is whole and sound. False for a chunk's first means garbage. */
static inline bool fipsring_reader_parse(const char *chunk, size_t chunk_length, size_t *at,
                                         struct fipsring_parsed *parsed)
{
    struct fipsring_record record;

    if (chunk_length - *at < sizeof record)
        return false;
    memcpy(&record, chunk + *at, sizeof record);
    uint32_t kind = record.kind_length >> 24, length = record.kind_length & 0xffffff;
    size_t span = fipsring_span_bytes(length);
    if (span > chunk_length - *at ||
        !(kind == FIPSRING_TEXT || (kind == FIPSRING_FAILURE && length >= FIPSRING_ADDRESS_BYTES)))
        return false;
    *parsed = (struct fipsring_parsed){kind, record.time_ns, record.sequence, *at + sizeof record,
                                       length};
    *at += span;
    return true;
}
