"""Questions about an open file. A copy has a new inode, so only its content tells what it is."""

import fcntl
import os
import signal
from typing import BinaryIO

from ips.engine.file_source import SAMPLE_BYTES, FilePosition


def open_log(path: str) -> BinaryIO:
    """Does not wait, should a FIFO have taken the file's place."""
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb", buffering=0)


def size_of(fd: int) -> int:
    return os.fstat(fd).st_size


def position_at(
    fd: int, offset: int, unread_since_ns: int | None = None, backlog_end: int = 0
) -> FilePosition:
    length = min(offset, SAMPLE_BYTES)
    head, tail = os.pread(fd, length, 0), os.pread(fd, length, offset - length)
    return FilePosition(offset, offset, head, tail, unread_since_ns, backlog_end)


def still_holds(fd: int, position: FilePosition) -> bool:
    """Whether the file has what was read up to the position."""
    found = position_at(fd, position.end)
    return (found.head, found.tail) == (position.head, position.tail)


def is_copy_of(fd: int, position: FilePosition) -> bool:
    """A copy may end earlier: lines that came between copying and truncating are not in it."""
    size = size_of(fd)
    if size >= position.end:
        return position.end > 0 and still_holds(fd, position)
    return size > 0 and position.head.startswith(os.pread(fd, len(position.head), 0))


def is_start_of(fd: int, whole_fd: int) -> bool:
    return still_holds(whole_fd, position_at(fd, size_of(fd)))


def is_utf16(fd: int) -> bool:
    return os.pread(fd, 2, 0) in (b"\xff\xfe", b"\xfe\xff")


def has_writer(fd: int) -> bool | None:
    """Whether any process has it open for writing; None if the kernel will not say.

    A read lease is refused for exactly that reason.
    """
    try:
        # A writer that comes while we hold the lease causes a signal, by default a fatal one.
        fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False
