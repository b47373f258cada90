"""Where to begin in a file, and whether what it already holds has only just arrived."""

import os
import time

from ips.engine.file_source import FilePosition, birth_unix_ns, stamps_near
from ips.sources import clock
from ips.sources.files.content import position_at, size_of

LIVE_NS = 5 * clock.SECOND_NS
_LIVE_STAMP_SPAN_NS = 60 * clock.SECOND_NS
_SEEK_PRECISION_BYTES = 256 * 1024
_LAST_LINES_BYTES = 1024


def created_ns(fd: int) -> int | None:
    """On CLOCK_BOOTTIME. No line of the file is older than this."""
    born, status = birth_unix_ns(fd), os.fstat(fd)
    if born is None and status.st_size > _SEEK_PRECISION_BYTES:
        return None
    return clock.from_unix_ns(min(born or status.st_mtime_ns, status.st_mtime_ns))


def start_at(
    fd: int, offset: int, since_ns: int | None, findtime_ns: int, is_watched: bool
) -> FilePosition:
    """For the lines from `offset` on, which are no older than `since_ns`.

    `is_watched` says that the daemon was running when they came.
    """
    looked_ns, size = clock.now_ns(), size_of(fd)
    offset = min(offset, size)
    if since_ns is None and offset == size:
        since_ns = looked_ns
    age_ns = None if since_ns is None else clock.now_ns() - since_ns
    if is_watched and age_ns is not None and age_ns < LIVE_NS and not _is_history(fd, offset, size):
        return position_at(fd, offset, since_ns)
    if age_ns is None or age_ns > findtime_ns:
        offset = _seek(fd, offset, size, time.time_ns() - findtime_ns)
    return position_at(fd, offset, since_ns, backlog_end=size)


def start_at_end(fd: int) -> FilePosition:
    """Before the last line, if that is only half written."""
    start = max(0, size_of(fd) - _SEEK_PRECISION_BYTES)
    offset = start + os.pread(fd, _SEEK_PRECISION_BYTES, start).rfind(b"\n") + 1
    return position_at(fd, offset, clock.now_ns())


def _is_history(fd: int, offset: int, size: int) -> bool:
    """A new file may be an old log, copied. Stamps far apart show that in any time zone."""
    first = stamps_near(fd, max(0, offset - 1))
    last = stamps_near(fd, max(0, offset - 1, size - _LAST_LINES_BYTES))
    return first is not None and (last or first)[1] - first[0] > _LIVE_STAMP_SPAN_NS


def _seek(fd: int, start: int, size: int, wanted_unix_ns: int) -> int:
    """A line's start, a little before the wanted time. Lines with no stamp count as older."""
    low, high = start, size
    while high - low > _SEEK_PRECISION_BYTES:
        middle = (low + high) // 2
        stamps = stamps_near(fd, middle)
        if stamps and stamps[1] >= wanted_unix_ns:
            high = middle
        else:
            low = middle
    if low == start:
        return start
    # With no newline in reach, the rest of the line is oversized, and is skipped as such.
    return low + os.pread(fd, _SEEK_PRECISION_BYTES, low).find(b"\n") + 1
