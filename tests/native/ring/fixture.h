/* Rings in the working directory, and records that prove themselves whole. */
#pragma once

#include "check.h"
#include "fipsring/src/observer.h"
#include "sources/ring_source.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#define RING_PATH "./ring"
#define DEADLINE_SECONDS 200

/* Returns its descriptor. */
static inline int make_ring(size_t lanes)
{
    alarm(DEADLINE_SECONDS);
    unlink(RING_PATH);
    int fd = open(RING_PATH, O_RDWR | O_CREAT | O_EXCL, 0600);
    CHECK(fipsring_map_format(fd, lanes, FIPSRING_LANE_MIN_BYTES, (uint8_t[16]){0}) == 0);
    return fd;
}

/* Begins every record. The rest follows from it. */
struct label {
    uint32_t writer, number, length;
};

static inline char filler(struct label label, size_t at)
{
    return label.writer * 131 + label.number * 7 + at;
}

static inline void compose(char *text, struct label label)
{
    memcpy(text, &label, sizeof label);
    for (size_t at = sizeof label; at < label.length; at++)
        text[at] = filler(label, at);
}

static inline struct label check_whole(const char *text, size_t length)
{
    struct label label;

    CHECK(length >= sizeof label);
    memcpy(&label, text, sizeof label);
    CHECK(label.length == length);
    for (size_t at = sizeof label; at < length; at++)
        CHECK(text[at] == filler(label, at));
    return label;
}

static inline int write_labelled(struct fipsring *ring, uint32_t writer, uint32_t number,
                                 uint32_t length)
{
    char text[length];

    compose(text, (struct label){writer, number, length});
    return fipsring_write(ring, text, length);
}

static inline bool pull(struct ips_source *source, struct ips_batch *batch)
{
    ips_batch_clear(batch);
    return source->ops->pull(source, batch);
}

static inline struct label label_at(const struct ips_batch *batch, size_t index)
{
    return check_whole(batch->text + batch->records[index].offset, batch->records[index].length);
}

/* Reads all that is there, and returns how many records it was. `last` may be NULL. */
static inline size_t drain(struct ips_source *source, struct label *last)
{
    static struct ips_batch batch;
    size_t count = 0;

    for (; pull(source, &batch); source->ops->release(source, &batch)) {
        for (size_t i = 0; i < batch.record_count; i++, count++) {
            struct label label = label_at(&batch, i);

            if (last)
                *last = label;
        }
    }
    return count;
}

static inline struct ips_source_stats stats_of(struct ips_source *source)
{
    struct ips_source_stats stats;

    ips_source_read_stats(source, &stats);
    return stats;
}

static inline int status_of(pid_t child)
{
    int status;

    CHECK(waitpid(child, &status, 0) == child);
    return status;
}
