"""One open file that the engine is reading."""

import time
from dataclasses import replace
from typing import BinaryIO

from ips.engine.file_source import FileSource, FileState, FileStream
from ips.sources.files.content import has_writer, position_at, still_holds
from ips.sources.files.marks import Mark

QUIET_SECONDS = 2.0
_QUIET_SECONDS_UNSURE = 3600.0  # where the kernel will not say whether it has a writer


class Followed:
    """Owns the file. `mark` says what it is; the position there is only the starting one."""

    def __init__(self, file: BinaryIO, mark: Mark, source: FileSource) -> None:
        self.fd = file.fileno()
        self.mark = mark
        self.stream = FileStream(source, self.fd, mark.position)
        self._file = file
        self._end = mark.position.end
        self._grown_at = time.monotonic()

    def current_mark(self) -> Mark:
        return replace(self.mark, position=self.stream.progress().position)

    def move(self, globs: frozenset[str], source: FileSource) -> None:
        self.mark = replace(self.mark, globs=globs)
        old = self.stream.remove().position
        position = position_at(self.fd, old.offset, old.unread_since_ns, old.backlog_end)
        # If it was rewritten just now, the old position lets the engine find that out.
        self.stream = FileStream(source, self.fd, position if still_holds(self.fd, old) else old)

    def is_abandoned(self) -> bool:
        """Whether it has been read to its end, and nobody is going to add to it."""
        progress, now = self.stream.progress(), time.monotonic()
        if progress.position.end != self._end:
            self._end, self._grown_at = progress.position.end, now
        if progress.state is FileState.BEHIND or now - self._grown_at < QUIET_SECONDS:
            return False
        in_use = has_writer(self.fd)
        return now - self._grown_at > _QUIET_SECONDS_UNSURE if in_use is None else not in_use

    def remove(self) -> Mark:
        """Stops reading, and leaves the file open."""
        return replace(self.mark, position=self.stream.remove().position)

    def restart(self, mark: Mark) -> None:
        """After `remove`."""
        self.mark = mark
        self.stream = FileStream(self.stream.source, self.fd, mark.position)

    def close(self) -> Mark:
        with self._file:
            return self.remove()
