"""What is remembered of a file that has been read."""

from dataclasses import dataclass

from ips.engine.file_source import FilePosition

Identity = tuple[int, int]  # device and inode


@dataclass(frozen=True)
class Mark:
    identity: Identity
    born_unix_ns: int | None  # tells a new file on a reused inode
    origin: str  # the real path of the log that it is, or was rotated from
    globs: frozenset[str]  # those that have reached it
    position: FilePosition
    is_copy: bool = False  # so its end may fall within a line
    is_shadow: bool = False  # a copy of what is still being read in the original
