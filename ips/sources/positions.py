"""How far every file and journal has been read, kept in the state folder across restarts."""

import json
import os
import time
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ips.engine.file_source import SAMPLE_BYTES, FilePosition
from ips.errors import IpsError
from ips.sources import clock
from ips.sources.files.marks import Mark

FORMAT_VERSION = 1
# The times in the file bound the age of lines that have no stamp, so they must not grow stale.
_REFRESH_SECONDS = 30


@dataclass(frozen=True)
class Positions:
    files: tuple[Mark, ...] = ()
    journal_cursors: dict[str, str] = field(default_factory=dict)
    # By glob: when its files were last looked for, on CLOCK_BOOTTIME.
    searched_ns: dict[str, int] = field(default_factory=dict, compare=False)


class PositionFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None  # why `load` found nothing
        self.problem: str | None = None  # why the last `save` failed
        self._saved = Positions()
        self._saved_at = -float(_REFRESH_SECONDS)

    def load(self) -> Positions:
        """A damaged file costs only the positions. One from another release is refused."""
        try:
            document = json.loads(self.path.read_bytes())
            if document["version"] != FORMAT_VERSION:
                raise IpsError(
                    f"{self.path} has format version {document['version']!r}, and this release "
                    f"reads version {FORMAT_VERSION}; upgrade, or remove the file"
                )
            return _decode(document)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as why:
            self.damage = f"cannot read {self.path} ({why}); logs are read as if they were new"
        return Positions()

    def save(self, positions: Positions, final: bool = False) -> None:
        """Only the final save waits for the disk: a crash also takes the counts that it guards."""
        is_due = final or time.monotonic() - self._saved_at > _REFRESH_SECONDS
        if positions == self._saved and not (is_due and positions.searched_ns):
            return
        draft = self.path.with_suffix(".new")
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
            with open(os.open(draft, flags, 0o600), "w") as file:  # it holds pieces of the logs
                file.write(json.dumps(_encode(positions)))
                if final:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(self.path)
        except OSError as error:
            self.problem = f"cannot save {self.path}: {error.strerror}"
        else:
            self._saved, self._saved_at, self.problem = positions, time.monotonic(), None


def _encode(positions: Positions) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "files": [_encode_mark(mark) for mark in positions.files],
        "globs": {glob: clock.to_unix_ns(at) for glob, at in positions.searched_ns.items()},
        "journals": positions.journal_cursors,
    }


def _decode(document: dict[str, Any]) -> Positions:
    return Positions(
        tuple(map(_decode_mark, document["files"])),
        {name: str(cursor) for name, cursor in document["journals"].items()},
        {glob: clock.from_unix_ns(_natural(at)) for glob, at in document["globs"].items()},
    )


def _encode_mark(mark: Mark) -> dict[str, Any]:
    position = mark.position
    since_ns = position.unread_since_ns
    return {
        "log": mark.origin,
        "globs": sorted(mark.globs),
        "inode": mark.identity[1],
        "born_ns": mark.born_unix_ns,
        "is_copy": mark.is_copy,
        "offset": position.offset,
        "end": position.end,
        "head": b64encode(position.head).decode(),
        "tail": b64encode(position.tail).decode(),
        "unread_since_ns": None if since_ns is None else max(0, clock.to_unix_ns(since_ns)),
    }


def _decode_mark(saved: dict[str, Any]) -> Mark:
    since_ns = saved["unread_since_ns"]
    position = FilePosition(
        _natural(saved["offset"]),
        _natural(saved["end"]),
        b64decode(saved["head"]),
        b64decode(saved["tail"]),
        None if since_ns is None else clock.from_unix_ns(_natural(since_ns)),
    )
    sample = min(position.end, SAMPLE_BYTES)
    if position.offset > position.end or {len(position.head), len(position.tail)} != {sample}:
        raise ValueError("a position contradicts itself")
    origin = str(saved["log"])
    identity = _device_of(origin), int(saved["inode"])
    globs = frozenset(saved["globs"])
    return Mark(identity, saved["born_ns"], origin, globs, position, bool(saved["is_copy"]))


def _natural(value: object) -> int:
    if not isinstance(value, int) or not 0 <= value < 2**63:
        raise ValueError(f"{value!r} is no offset or time")
    return value


def _device_of(log: str) -> int:
    """Device numbers are not saved, for they change from boot to boot."""
    existing = filter(os.path.exists, (log, os.path.dirname(log)))
    return next((os.stat(path).st_dev for path in existing), 0)
