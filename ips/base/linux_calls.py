"""Two of Linux's calls, for a Python whose `os` lacks them.

A Python that is built to run on very old systems, as conda's is and so the one in our packages,
leaves them out whatever the system that it then runs on.
"""

import ctypes
import os

_MFD_CLOEXEC = 1
_SYS_PIDFD_OPEN = 434  # on every architecture

_libc = ctypes.CDLL(None, use_errno=True)


def memfd_create(name: str, flags: int = _MFD_CLOEXEC) -> int:
    return checked(_libc.memfd_create(os.fsencode(name), flags))


def pidfd_open(pid: int, flags: int = 0) -> int:
    return checked(_libc.syscall(*map(ctypes.c_long, (_SYS_PIDFD_OPEN, pid, flags))))


def checked(result: int) -> int:
    """For any call of a libc that was loaded with `use_errno`."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def add_to_os() -> None:
    for call in memfd_create, pidfd_open:
        vars(os).setdefault(call.__name__, call)
