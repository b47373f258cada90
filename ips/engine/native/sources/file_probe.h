/* What following files needs to know, and Python's own library cannot find out. */
#pragma once

#include "clock.h"

#include <stdbool.h>

/* python: begin */
/* Unix times of the oldest and newest stamp in a few lines from `offset` on. False if none. */
bool ips_file_probe_stamps(int fd, uint64_t offset, int64_t *oldest_ns, int64_t *newest_ns);

/* The Unix time of a file's creation. False if its file system does not keep that. */
bool ips_file_probe_birth(int fd, int64_t *born_ns);

/* An inotify instance, and a watch in it for new names. Both return -1 on failure. */
int ips_file_probe_open_watcher(void);
int ips_file_probe_watch_folder(int watcher_fd, const char *folder);
/* python: end */
