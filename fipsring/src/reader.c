#include "reader.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <unistd.h>

/* Of the mutex's 32-bit words, the one in which the kernel marks its owner's death. */
#ifdef __GLIBC__
#define MUTEX_FUTEX_WORD 0
#else
#define MUTEX_FUTEX_WORD 1
#endif

int fipsring_reader_open(struct fipsring_reader *reader, int fd, bool writable)
{
    int error = fipsring_map_open(&reader->map, fd, writable);

    if (error)
        return error;
    reader->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (reader->fd >= 0 &&
        (reader->guard = fipsring_bus_guard_add(reader->map.header, reader->map.bytes)))
        return 0;
    error = -errno;
    if (reader->fd >= 0)
        close(reader->fd);
    fipsring_map_close(&reader->map);
    return error;
}

void fipsring_reader_close(struct fipsring_reader *reader)
{
    fipsring_bus_guard_remove(reader->guard);
    fipsring_map_close(&reader->map);
    close(reader->fd);
}

void fipsring_reader_cursors(const struct fipsring_reader *reader, size_t lane,
                             struct fipsring_cursor *consumed, struct fipsring_cursor *written)
{
    *consumed = fipsring_cursor_load(&fipsring_map_lane(&reader->map, lane)->consumed);
    *written = fipsring_cursor_load(&fipsring_map_lane(&reader->map, lane)->written);
}

static bool has_impossible_cursors(const struct fipsring_reader *reader, size_t lane)
{
    struct fipsring_cursor consumed, written;

    fipsring_reader_cursors(reader, lane, &consumed, &written);
    return written.position - consumed.position > reader->map.identity.lane_bytes &&
           consumed.position ==
               fipsring_cursor_position(&fipsring_map_lane(&reader->map, lane)->consumed);
}

enum fipsring_health fipsring_reader_health(const struct fipsring_reader *reader)
{
    const struct fipsring_map *map = &reader->map;
    bool overwritten = memcmp(&map->header->identity, &map->identity, sizeof map->identity) != 0;
    struct stat file;

    for (size_t lane = 0; lane < map->identity.lanes; lane++)
        overwritten |= has_impossible_cursors(reader, lane);
    bool retired = fipsring_map_is_retired(map);
    if (fipsring_reader_is_truncated(reader) || fstat(reader->fd, &file) < 0 ||
        (uint64_t)file.st_size < map->bytes)
        return FIPSRING_TRUNCATED;
    if (overwritten)
        return FIPSRING_OVERWRITTEN;
    return retired || file.st_nlink == 0 ? FIPSRING_REPLACED : FIPSRING_SOUND;
}

bool fipsring_reader_lane_has_writer(const struct fipsring_reader *reader, size_t lane)
{
    _Atomic uint32_t *words = (_Atomic uint32_t *)&fipsring_map_lane(&reader->map, lane)->owner;

    return atomic_load_explicit(&words[MUTEX_FUTEX_WORD], memory_order_relaxed) & FUTEX_TID_MASK;
}

static void copy_around(const struct fipsring_map *map, size_t lane, uint64_t position,
                        size_t length, char *to)
{
    const char *data = fipsring_map_data(map, lane);
    size_t offset = position & (map->identity.lane_bytes - 1);
    size_t room = map->identity.lane_bytes - offset;
    size_t first = length < room ? length : room;

    memcpy(to, data + offset, first);
    memcpy(to + first, data, length - first);
}

size_t fipsring_reader_copy(const struct fipsring_reader *reader, size_t lane, uint64_t position,
                            uint64_t available, char *chunk)
{
    size_t length = available < FIPSRING_CHUNK_BYTES ? available : FIPSRING_CHUNK_BYTES;
    struct fipsring_record first;

    copy_around(&reader->map, lane, position, length, chunk);
    if (available < FIPSRING_CHUNK_MAX_BYTES)
        return length;
    memcpy(&first, chunk, sizeof first);
    if (fipsring_span_bytes(first.kind_length & 0xffffff) <= length)
        return length;
    copy_around(&reader->map, lane, position + length, FIPSRING_CHUNK_MAX_BYTES - length,
                chunk + length);
    return FIPSRING_CHUNK_MAX_BYTES;
}
