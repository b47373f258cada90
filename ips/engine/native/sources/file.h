/* A source whose streams are open log files. Which files, and from where, is Python's business. */
#pragma once

#include "sources/file_reader.h"

/* python: begin */
struct ips_file;

/* Adds to the eventfd `notice_fd` when a file turns out to be rewritten. NULL sets errno. */
struct ips_source *ips_file_source_new(int notice_fd);

/* Borrows `fd` until the file is removed. Reading goes on at `end`, with no line begun. */
struct ips_file *ips_file_source_add(struct ips_source *source, int fd,
                                     const struct ips_file_position *position);

/* Only as far as lines have been counted. */
void ips_file_source_progress(struct ips_source *source, struct ips_file *file,
                              struct ips_file_progress *progress);

/* The file will not grow: take its last line as it is. */
void ips_file_source_finish(struct ips_source *source, struct ips_file *file);

/* Waits for the worker that has claimed the file, if one has. */
void ips_file_source_remove(struct ips_source *source, struct ips_file *file,
                            struct ips_file_progress *progress);

/* For half a line, whose rest a truncation took. */
void ips_file_source_count_torn_line(struct ips_source *source);
/* python: end */
