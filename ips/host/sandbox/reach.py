"""What a confined process asks for, and what it got."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Reach:
    """What the process may still open, beside its code and the system's public files.

    Name folders where you can: the right to a single file is lost when the file is replaced.
    The files' owners and modes apply as well. A path that is missing is left out.
    """

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()  # these may be read too
    tcp_ports: frozenset[int] = frozenset()  # with any, it may also look up names
    # For a GPU's driver, these device files. It may then run programs and make most system calls.
    driver_devices: tuple[Path, ...] | None = None

    def covers(self, other: "Reach") -> bool:
        """Confinement cannot be widened, so a config that needs more needs a new process."""
        return (
            _all_beneath(other.read, self.read + self.write)
            and _all_beneath(other.write, self.write)
            and other.tcp_ports <= self.tcp_ports
            and other.driver_devices in (None, self.driver_devices)
        )


@dataclass(frozen=True)
class Confinement:
    user: str
    uid: int
    seccomp: bool
    landlock_abi: int  # 0 without Landlock
    gaps: tuple[str, ...]  # what could not be applied and why, in words for the operator


def _all_beneath(paths: tuple[Path, ...], folders: tuple[Path, ...]) -> bool:
    return all(any(map(path.is_relative_to, folders)) for path in paths)
