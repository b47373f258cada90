"""Opens a way to a folder under one that only root may enter, such as a `state_dir` in /root.

A descriptor would not do, since SQLite goes by a file's full path. So the process gets mounts of
its own, in which an empty folder covers the shut one, and holds only the way that is needed.
"""

import ctypes
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from ips.base.linux_calls import checked
from ips.host.sandbox.identity import Account

_CLONE_NEWNS = 0x20000
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_SLAVE = 0x80000

_libc = ctypes.CDLL(None, use_errno=True)


def open_ways(folders: Iterable[Path], account: Account) -> None:
    """Raises OSError without CAP_SYS_ADMIN. With no folder shut, it does nothing."""
    names = {name for folder in folders for name in (folder.absolute(), folder.resolve())}
    names = {name for name in names if os.path.isdir(name)}
    shut = {step for name in names for step in name.parents if _is_shut(step, account)}
    if not shut:
        return
    checked(_libc.unshare(_CLONE_NEWNS))
    _mount("none", Path("/"), _MS_REC | _MS_SLAVE)  # so the host sees none of what follows
    # Real paths first: a link to one of them then needs no mount of its own.
    wanted = sorted(names, key=lambda name: (name != name.resolve(), name))
    kept = {name: os.open(name, os.O_PATH) for name in wanted}
    for step in sorted({step.resolve() for step in shut}):
        if step.exists():  # unless one above it has just been covered
            _mount("tmpfs", step, 0, options=b"mode=755,size=64k")
    umask = os.umask(0o022)
    try:
        for name, fd in kept.items():
            if not name.exists():
                name.mkdir(parents=True)
                _mount(f"/proc/self/fd/{fd}", name, _MS_BIND | _MS_REC)
    finally:
        os.umask(umask)
        for fd in kept.values():
            os.close(fd)


def _is_shut(folder: Path, account: Account) -> bool:
    status = folder.stat()
    return status.st_uid != account.uid and not status.st_mode & stat.S_IXOTH


def _mount(source: str, target: Path, flags: int, options: bytes | None = None) -> None:
    where = os.fsencode(target)
    checked(_libc.mount(source.encode(), where, b"tmpfs", ctypes.c_ulong(flags), options))
