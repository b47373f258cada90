#include "sources/file_probe.h"

#include "text/container.h"
#include "text/envelope.h"
#include "text/stamp.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROBED_STAMPS 16

static bool read_whole_lines(int fd, uint64_t offset, struct ips_batch *batch)
{
    ssize_t length = pread(fd, batch->text, 2 * IPS_RECORD_MAX_BYTES, offset);
    const char *last = length > 0 ? memrchr(batch->text, '\n', length) : NULL;

    if (!last)
        return false;
    const char *first = offset ? (char *)memchr(batch->text, '\n', length) + 1 : batch->text;
    ips_batch_clear(batch);
    batch->shape = IPS_BATCH_OF_LINES;
    batch->text_length = last + 1 - first;
    memmove(batch->text, first, batch->text_length);
    return true;
}

static int64_t time_of(const struct ips_unwrapped *line, struct ips_stamp_reader *stamps)
{
    struct ips_envelope envelope = {.stamp = line->stamp};

    if (line->stamp.length == 0 && !line->oversized)
        ips_envelope_parse(line->line.start, line->line.length, &envelope);
    if (envelope.stamp.length == 0)
        return IPS_NO_TIME;
    return ips_stamp_read_ns(stamps, envelope.stamp, ips_clock_read_ns(CLOCK_REALTIME));
}

bool ips_file_probe_stamps(int fd, uint64_t offset, int64_t *oldest_ns, int64_t *newest_ns)
{
    struct ips_batch *batch = malloc(sizeof *batch);
    struct ips_unwrapper *unwrapper = ips_unwrapper_new();
    struct ips_stamp_reader *stamps = ips_stamp_reader_new();
    struct ips_unwrapped line;
    int found = 0;

    *oldest_ns = INT64_MAX;
    *newest_ns = INT64_MIN;
    if (batch && unwrapper && stamps && read_whole_lines(fd, offset, batch)) {
        ips_unwrapper_begin(unwrapper, batch);
        while (found < PROBED_STAMPS && ips_unwrapper_next(unwrapper, &line)) {
            int64_t time_ns = time_of(&line, stamps);

            if (time_ns == IPS_NO_TIME)
                continue;
            *oldest_ns = time_ns < *oldest_ns ? time_ns : *oldest_ns;
            *newest_ns = time_ns > *newest_ns ? time_ns : *newest_ns;
            found++;
        }
    }
    ips_stamp_reader_free(stamps);
    ips_unwrapper_free(unwrapper);
    free(batch);
    return found > 0;
}

bool ips_file_probe_birth(int fd, int64_t *born_ns)
{
    struct statx status;

    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0 || !(status.stx_mask & STATX_BTIME))
        return false;
    *born_ns = status.stx_btime.tv_sec * IPS_NS_PER_SECOND + status.stx_btime.tv_nsec;
    return true;
}

int ips_file_probe_open_watcher(void)
{
    return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

int ips_file_probe_watch_folder(int watcher_fd, const char *folder)
{
    return inotify_add_watch(watcher_fd, folder, IN_CREATE | IN_MOVED_TO | IN_ONLYDIR);
}
