"""Marks whose content has left its file, waiting for the copy or the archive that holds it."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from ips.sources import clock
from ips.sources.files.content import is_copy_of, size_of
from ips.sources.files.globs import Globs
from ips.sources.files.marks import Identity, Mark
from ips.sources.files.rotation import unpack_unread
from ips.sources.files.search import TIME_SLACK_NS, Found, identity_of
from ips.sources.files.start import start_at

_log = logging.getLogger(__name__)

# The copy is complete before the truncation, so it is only ever being renamed or compressed.
_PATIENCE_NS = 3 * clock.SECOND_NS


@dataclass
class _Orphan:
    mark: Mark
    since_ns: int
    tried: set[tuple[Identity, int]] = field(default_factory=set)  # archives, with their sizes


class Orphans:
    def __init__(self, globs: Globs) -> None:
        self._globs = globs
        self._waiting: list[_Orphan] = []

    def add(self, mark: Mark) -> None:
        if mark.position.end > 0 and not mark.is_shadow:
            self._waiting.append(_Orphan(mark, clock.now_ns()))

    def marks(self) -> list[Mark]:
        """For saving. They get inodes that no file has, so the next daemon orphans them again."""
        return [replace(it.mark, identity=(0, -n)) for n, it in enumerate(self._waiting, 1)]

    def claim(self, fd: int, origin: str) -> Mark | None:
        """The mark that a rotated file continues."""
        for orphan in reversed(self._waiting):
            if orphan.mark.origin == origin and is_copy_of(fd, orphan.mark.position):
                self._waiting.remove(orphan)
                return orphan.mark
        return None

    def unpack(self, archives: Mapping[str, list[Found]]) -> Iterator[tuple[BinaryIO, Mark]]:
        """The unread ends of those that are found only in an archive."""
        for orphan in list(self._waiting):
            mark, globs = orphan.mark, self._globs.current(orphan.mark.globs)
            if not globs or not (rest := self._find_rest(orphan, archives.get(mark.origin, []))):
                continue
            self._waiting.remove(orphan)
            fd, findtime_ns = rest.fileno(), self._globs.findtime_ns(globs)
            if size_of(fd) == 0:
                rest.close()
                continue
            is_watched = self._globs.is_watched(globs)
            position = start_at(fd, 0, mark.position.unread_since_ns, findtime_ns, is_watched)
            identity = identity_of(os.fstat(fd))
            yield (
                rest,
                replace(mark, identity=identity, globs=globs, position=position, is_copy=True),
            )

    def expire(self) -> None:
        for orphan in list(self._waiting):
            if clock.now_ns() - orphan.since_ns > _PATIENCE_NS:
                self._waiting.remove(orphan)
                position, globs = orphan.mark.position, self._globs.current(orphan.mark.globs)
                if globs and position.offset < position.end:
                    self._globs.source_for(globs).count_torn_line()

    def _find_rest(self, orphan: _Orphan, archives: list[Found]) -> BinaryIO | None:
        """An archive keeps the time of its log's last line, so most need not be opened."""
        position = orphan.mark.position
        useful_ns = clock.now_ns() - self._globs.findtime_ns(orphan.mark.globs)
        earliest_ns = max(useful_ns, position.unread_since_ns or useful_ns) - TIME_SLACK_NS
        for archive in sorted(archives, key=lambda found: found.status.st_mtime_ns, reverse=True):
            key = identity_of(archive.status), archive.status.st_size
            if key in orphan.tried or archive.modified_ns < earliest_ns:
                continue
            orphan.tried.add(key)
            try:
                if rest := unpack_unread(archive.path, position):
                    return rest
            except OSError as error:
                _log.warning("cannot read the last lines in %r: %s", archive.path, error)
        return None
