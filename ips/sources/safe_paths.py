"""Opens paths as root without being led astray by whoever owns a folder on the way.

A service that owns its log folder can put any link there. So:

1. A symlink that root made is followed.
2. Another user's symlink is followed only to a file that this user could have put in its place:
   one that the user owns, or that lies in a folder which the user owns.
3. In a folder that others can change, a file with a second name must belong to the folder's owner.
4. After `/./` in a path, no symlink is followed. That marks where a container can write.

Each step is taken from a descriptor of the last one, so a rename cannot come between the check and
the opening.
"""

import errno
import os
import stat
from dataclasses import dataclass

from ips.protocol.descriptor import Descriptor

FENCE = "."

_MAX_LINKS = 40  # as in the kernel
_STEP = os.O_PATH | os.O_NOFOLLOW
_READ = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY

Links = dict[int, str]  # by user id: a symlink of that user's on the way. Root's are left out


@dataclass
class Place:
    """A file or a folder, held but not open for reading."""

    held: Descriptor
    path: str  # with no symlink in it
    status: os.stat_result
    folder_status: os.stat_result
    links: Links

    @property
    def proc_path(self) -> str:
        """Names this very file, whatever has become of its path."""
        return f"/proc/self/fd/{self.held.fileno()}"

    def check(self) -> None:
        check_file(self.status, self.folder_status, self.links)

    def open(self) -> Descriptor:
        """For reading."""
        if not stat.S_ISREG(self.status.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        self.check()
        # Or a hard link that was removed just after the walk would pass for the only name.
        if os.readlink(self.proc_path).endswith(" (deleted)"):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return Descriptor(os.open(self.proc_path, _READ))


def walk(path: str, links: Links | None = None) -> Place:
    """Notes the symlinks of other users on the way, after `links`. Raises OSError."""
    links, followed = dict(links or {}), 0
    ahead = _steps(path, FENCE) if path[:1] == "/" else _steps(os.path.join(os.getcwd(), path))
    behind = [""]
    held = Descriptor(os.open("/", _STEP))
    folder_status = status = os.fstat(held.fileno())
    while ahead:
        name = ahead.pop()
        step = Descriptor(os.open(name, _STEP, dir_fd=held.fileno()))
        step_status = os.fstat(step.fileno())
        if not stat.S_ISLNK(step_status.st_mode):
            held, folder_status, status = step, status, step_status
            if name == "/":
                behind = [""]
            elif name == "..":
                behind = behind[:-1] or [""]
            else:
                behind = [*behind, name]
            continue
        if FENCE in behind:
            raise PermissionError(errno.EACCES, "it is a symlink that a container may have made")
        if (followed := followed + 1) > _MAX_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        check_file(step_status, status, {})
        if not _is_trusted(step_status.st_uid):
            links.setdefault(step_status.st_uid, "/".join([*behind, name]))
        ahead += _steps(os.readlink("", dir_fd=step.fileno()))
    # A user owns files in /proc that show more when root opens them.
    if links and behind[1:2] == ["proc"]:
        raise PermissionError(errno.EACCES, "a symlink that is not root's leads into /proc")
    return Place(held, "/".join(behind) or "/", status, folder_status, links)


def check_file(status: os.stat_result, folder_status: os.stat_result, links: Links) -> None:
    """Rules 2 and 3. Raises PermissionError."""
    for uid, link in links.items():
        if uid not in (status.st_uid, folder_status.st_uid):
            raise PermissionError(
                errno.EACCES,
                f"the symlink {link} belongs to user {uid}, and leads to a file that is not that "
                "user's; name the file itself, or give the link to root with `chown -h`",
            )
    is_guarded = _is_trusted(folder_status.st_uid) and not folder_status.st_mode & 0o022
    is_owners = status.st_uid == folder_status.st_uid and not _is_trusted(status.st_uid)
    if status.st_nlink > 1 and not (is_guarded or is_owners or stat.S_ISDIR(status.st_mode)):
        raise PermissionError(
            errno.EACCES,
            "it is a hard link in a folder that others than root can change, and so may be any "
            "file; remove its other names",
        )


def _is_trusted(uid: int) -> bool:
    return uid == 0 or uid == os.geteuid()


def _steps(path: str, kept: str | None = None) -> list[str]:
    """The last first."""
    names = [name for name in path.split("/") if name == kept or name not in ("", ".")]
    return [*reversed(names), *["/"] * path.startswith("/")]
