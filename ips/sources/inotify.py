"""The kernel grants a watch only to those who may read the file, so root adds the daemon's."""

import ctypes
import os

from ips.base.linux_calls import checked
from ips.protocol.descriptor import Descriptor

MODIFY, MOVED_TO, CREATE, DELETE = 0x2, 0x80, 0x100, 0x200
ONLY_FOLDER, ONCE = 0x1000000, 0x80000000

_libc = ctypes.CDLL(None, use_errno=True)


def new_watcher() -> Descriptor:
    """Raises OSError."""
    return Descriptor(checked(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)))


def add_watch(watcher: Descriptor, path: str, mask: int) -> int:
    """Returns the watch, or -1."""
    return int(_libc.inotify_add_watch(watcher.fileno(), os.fsencode(path), ctypes.c_uint32(mask)))
