"""Open log files as a source. ips.sources.files decides which, and from where."""

import os
from dataclasses import dataclass, field
from enum import Enum

from ips.engine._native import ffi, lib
from ips.engine.convert import CData
from ips.engine.source import Source, opened

SAMPLE_BYTES: int = lib.IPS_FILE_SAMPLE_BYTES
_NO_TIME = -(2**63)


@dataclass(frozen=True)
class FilePosition:
    """A place in a file, with enough of its content to know that again in a copy."""

    offset: int  # where the first line starts that is not counted yet
    end: int  # of what was read, a half-written line included
    head: bytes
    tail: bytes  # the bytes before `end`
    # On CLOCK_BOOTTIME. Nothing after `end` is older than this; None if that is not known.
    unread_since_ns: int | None = field(default=None, compare=False)
    backlog_end: int = field(default=0, compare=False)  # lines before it are timed by their stamps


class FileState(Enum):
    BEHIND = lib.IPS_FILE_BEHIND
    CAUGHT_UP = lib.IPS_FILE_CAUGHT_UP
    UNREADABLE = lib.IPS_FILE_UNREADABLE
    REWRITTEN = lib.IPS_FILE_REWRITTEN
    FINISHED = lib.IPS_FILE_FINISHED


@dataclass(frozen=True)
class FileProgress:
    position: FilePosition
    state: FileState
    errno: int


class FileSource(Source):
    """Adds to the eventfd `notice_fd` when one of its files turns out to be rewritten."""

    def __init__(self, name: str, notice_fd: int) -> None:
        super().__init__(name, opened(lib.ips_file_source_new(notice_fd)))

    def count_torn_line(self) -> None:
        lib.ips_file_source_count_torn_line(self.handle)


class FileStream:
    """One file of a source. It borrows the descriptor until `remove`, which must be called."""

    def __init__(self, source: FileSource, fd: int, position: FilePosition) -> None:
        since_ns = position.unread_since_ns
        fields = vars(position) | {"unread_since_ns": _NO_TIME if since_ns is None else since_ns}
        start = ffi.new("struct ips_file_position *", fields)
        self.source = source
        self._handle = opened(lib.ips_file_source_add(source.handle, fd, start))

    def progress(self) -> FileProgress:
        return self._ask(lib.ips_file_source_progress)

    def finish(self) -> None:
        """The file will not grow: its last line counts without a newline."""
        lib.ips_file_source_finish(self.source.handle, self._handle)

    def remove(self) -> FileProgress:
        progress = self._ask(lib.ips_file_source_remove)
        del self._handle
        return progress

    def _ask(self, function: CData) -> FileProgress:
        progress = ffi.new("struct ips_file_progress *")
        function(self.source.handle, self._handle, progress)
        at = progress.position
        length = min(at.end, SAMPLE_BYTES)
        position = FilePosition(
            at.offset,
            at.end,
            bytes(ffi.buffer(at.head, length)),
            bytes(ffi.buffer(at.tail, length)),
            None if at.unread_since_ns == _NO_TIME else at.unread_since_ns,
            at.backlog_end,
        )
        return FileProgress(position, FileState(progress.state), progress.error)


def stamps_near(fd: int, offset: int) -> tuple[int, int] | None:
    """The oldest and newest stamp of a few lines from `offset` on, as Unix nanoseconds."""
    times = ffi.new("int64_t[2]")
    found = lib.ips_file_probe_stamps(fd, offset, times, times + 1)
    return (times[0], times[1]) if found else None


def birth_unix_ns(fd: int) -> int | None:
    born = ffi.new("int64_t *")
    return born[0] if lib.ips_file_probe_birth(fd, born) else None


def open_folder_watcher() -> int | None:
    """A descriptor that turns readable when a watched folder gains a name, if one is to be had."""
    fd: int = lib.ips_file_probe_open_watcher()
    return fd if fd >= 0 else None


def watch_folder(watcher_fd: int, folder: str) -> None:
    lib.ips_file_probe_watch_folder(watcher_fd, os.fsencode(folder))
