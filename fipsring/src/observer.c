#include "observer.h"

#define ATTEMPTS 8

/* The writer may be in the middle of a record past `written`, but never passes `consumed`. */
static bool is_intact(const struct fipsring_reader *reader, size_t lane, uint64_t position)
{
    uint64_t lane_bytes = reader->map.identity.lane_bytes;
    struct fipsring_cursor consumed, written;

    fipsring_reader_cursors(reader, lane, &consumed, &written);
    uint64_t behind = written.position - position;
    return behind <= lane_bytes - FIPSRING_SPAN_MAX_BYTES ||
           (behind <= lane_bytes && position >= consumed.position);
}

static uint64_t oldest_intact(const struct fipsring_reader *reader, size_t lane, uint64_t from)
{
    struct fipsring_lane *shared = fipsring_map_lane(&reader->map, lane);
    uint64_t oldest = fipsring_cursor_position(&shared->written);

    for (size_t i = 0; i <= FIPSRING_LANDMARKS; i++) {
        uint64_t start = i < FIPSRING_LANDMARKS ? shared->landmarks[i] & -FIPSRING_ALIGNMENT
                                                : fipsring_cursor_position(&shared->consumed);

        if (start >= from && start < oldest && is_intact(reader, lane, start))
            oldest = start;
    }
    return oldest;
}

void fipsring_observer_start(const struct fipsring_reader *reader, size_t lane, bool at_oldest,
                             struct fipsring_observed_lane *observed)
{
    struct fipsring_cursor consumed, written;

    fipsring_reader_cursors(reader, lane, &consumed, &written);
    *observed = (struct fipsring_observed_lane){
        .position = at_oldest ? oldest_intact(reader, lane, 0) : written.position,
        .next_sequence = written.records,
    };
    /* With a writer at work the count may be low, and then the first record read tells it. */
    observed->started =
        observed->position == written.position &&
        fipsring_cursor_load(&fipsring_map_lane(&reader->map, lane)->written).records ==
            written.records;
}

static void note_sequence(struct fipsring_observed_lane *observed, uint32_t sequence)
{
    if (observed->started)
        observed->missed += sequence - observed->next_sequence;
    observed->started = true;
    observed->next_sequence = sequence + 1;
}

size_t fipsring_observer_read(const struct fipsring_reader *reader, size_t lane,
                              struct fipsring_observed_lane *observed, char *chunk)
{
    struct fipsring_lane *shared = fipsring_map_lane(&reader->map, lane);

    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t available = fipsring_cursor_position(&shared->written) - observed->position;
        struct fipsring_parsed parsed;
        size_t at = 0;

        if (!available)
            break;
        size_t length = fipsring_reader_copy(reader, lane, observed->position, available, chunk);
        fipsring_cursor_after_copying();
        bool intact = is_intact(reader, lane, observed->position);
        if (fipsring_reader_is_truncated(reader))
            break;
        while (intact && fipsring_reader_parse(chunk, length, &at, &parsed))
            note_sequence(observed, parsed.sequence);
        if (at) {
            observed->position += at;
            return at;
        }
        observed->position = oldest_intact(reader, lane, observed->position + 1);
    }
    return 0;
}
