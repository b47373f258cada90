"""One look at the file system: which files to open, where to go on in each, which to close.

A file is followed by its inode, whatever it is renamed to. When the content that was being read
has left its inode (truncated, or gone while the daemon was down), its mark becomes an orphan, and
reading goes on in whichever rotated file turns out to hold that content.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ips.engine.file_source import FilePosition, FileState, birth_unix_ns
from ips.sources import clock
from ips.sources.files import content
from ips.sources.files.followed import Followed
from ips.sources.files.globs import Globs
from ips.sources.files.marks import Identity, Mark
from ips.sources.files.orphans import Orphans
from ips.sources.files.rotation import rotated_from
from ips.sources.files.search import TIME_SLACK_NS, Findings, Found, identity_of, search
from ips.sources.files.start import created_ns, start_at, start_at_end

OPEN_FILES_MAX = 512
_PROBLEMS_MAX = 5  # for each glob
_START = FilePosition(0, 0, b"", b"")


@dataclass(frozen=True)
class Report:
    problems: dict[str, list[str]] = field(default_factory=dict)  # by glob
    reading: frozenset[str] = frozenset()  # the globs that have an open file
    folders: frozenset[str] = frozenset()
    is_undecided: bool = False  # about a file; it takes another survey in a moment

    def is_reading(self, glob: str) -> bool:
        return glob in self.reading


class Surveyor:
    def __init__(self, globs: Globs, saved: Iterable[Mark]) -> None:
        self._globs = globs
        self._followed: dict[Identity, Followed] = {}
        self._closed = {mark.identity: mark for mark in saved}
        self._missing_since_ns: dict[Identity, int] = {}
        self._orphans = Orphans(globs)
        self._is_undecided = False

    def marks(self) -> tuple[Mark, ...]:
        closed = (mark for mark in self._closed.values() if not mark.is_shadow)
        followed = (file.current_mark() for file in self._followed.values())
        return (*followed, *closed, *self._orphans.marks())

    def close(self) -> None:
        for identity in list(self._followed):
            self._close(identity)

    def survey(self) -> Report:
        began_ns, self._is_undecided = clock.now_ns(), False
        for file in self._followed.values():
            if file.stream.progress().state is FileState.REWRITTEN:
                self._begin_again(file)
        known = [*(file.mark for file in self._followed.values()), *self._closed.values()]
        findings = search(self._globs.by_text, known)
        wanted = self._newest_named(findings)
        for identity in list(self._followed):
            self._review(identity, findings, identity in wanted)
        self._note_missing(findings, began_ns)

        # Originals first, for a copy is known by them; then each log's generations in order.
        newcomers = [
            found
            for found in sorted(findings.files.values(), key=_originals_then_by_age)
            if self._is_worth_opening(found, identity_of(found.status) in wanted)
        ]
        # All orphans must be known before any file is asked whether it continues one.
        for step in (self._check_mark, self._open):
            for found in newcomers:
                try:
                    step(found)
                except FileNotFoundError:
                    pass
                except OSError as error:
                    _add_problem(findings, found.globs, f"cannot read {found.path}", error)
        for rest, mark in self._orphans.unpack(findings.archives):
            self._followed[mark.identity] = Followed(rest, mark, self._globs.source_for(mark.globs))
        self._orphans.expire()

        for glob in self._globs.by_text.values():
            glob.searched_ns, glob.is_watched = began_ns, True
        problems = {glob: texts[:_PROBLEMS_MAX] for glob, texts in findings.problems.items()}
        reading = frozenset(glob for file in self._followed.values() for glob in file.mark.globs)
        return Report(problems, reading, frozenset(findings.folders), self._is_undecided)

    def _begin_again(self, file: Followed) -> None:
        mark = file.remove()
        self._orphans.add(mark)
        position = _START
        try:
            position = self._start(file.fd, mark.globs, 0, mark.position.unread_since_ns)
        finally:
            file.restart(replace(mark, position=position, is_copy=False))

    def _newest_named(self, findings: Findings) -> set[Identity]:
        named = [found for found in findings.files.values() if found.is_named]
        named.sort(key=lambda found: found.status.st_mtime_ns, reverse=True)
        for found in named[OPEN_FILES_MAX : OPEN_FILES_MAX + 1]:
            if clock.now_ns() - found.modified_ns < self._globs.findtime_ns(found.globs):
                reason = OSError(f"only the {OPEN_FILES_MAX} files written last are followed")
                _add_problem(findings, found.globs, f"{found.path} has to wait", reason)
        return {identity_of(found.status) for found in named[:OPEN_FILES_MAX]}

    def _review(self, identity: Identity, findings: Findings, is_wanted: bool) -> None:
        file, found = self._followed[identity], findings.files.get(identity)
        globs = self._globs.current(file.mark.globs | (found.globs if found else frozenset()))
        progress = file.stream.progress()
        if not globs or progress.state is FileState.FINISHED:
            self._close(identity)
        elif (source := self._globs.source_for(globs)) is not file.stream.source:
            file.move(globs, source)
        elif is_wanted:
            if progress.state is FileState.UNREADABLE:
                error = OSError(os.strerror(progress.errno))
                _add_problem(findings, globs, f"cannot read {file.mark.origin}", error)
        elif found and found.is_named:
            if progress.state is FileState.CAUGHT_UP:
                self._close(identity)
        elif progress.state is not FileState.REWRITTEN and file.is_abandoned():
            self._let_go(file)

    def _let_go(self, file: Followed) -> None:
        progress = file.stream.progress()
        if progress.state is FileState.CAUGHT_UP and not file.mark.is_copy:
            file.stream.finish()
            return
        if content.size_of(file.fd) > progress.position.end and not progress.errno:
            return
        # Half a line could blame 203.0.113.9 for what 203.0.113.99 did.
        mark = self._close(file.mark.identity)
        if mark.position.offset < mark.position.end:
            file.stream.source.count_torn_line()
            whole = replace(mark.position, offset=mark.position.end)
            self._closed[mark.identity] = replace(mark, position=whole)

    def _close(self, identity: Identity) -> Mark:
        mark = self._closed[identity] = self._followed.pop(identity).close()
        return mark

    def _note_missing(self, findings: Findings, now_ns: int) -> None:
        """A file may only be out of sight, so its mark stays while its lines could count again."""
        missing = self._closed.keys() - findings.files.keys()
        self._missing_since_ns = {key: self._missing_since_ns.get(key, now_ns) for key in missing}
        longest_ns = self._globs.findtime_ns(self._globs.by_text)
        for identity, since_ns in self._missing_since_ns.items():
            mark = self._closed[identity]
            if since_ns == now_ns and not self._globs.is_watched(mark.globs):
                self._orphans.add(self._closed.pop(identity))
            elif now_ns - since_ns > longest_ns:
                del self._closed[identity]

    def _is_worth_opening(self, found: Found, is_wanted: bool) -> bool:
        identity = identity_of(found.status)
        if identity in self._followed:
            return False
        if found.is_named:
            return is_wanted
        mark, searched_ns = self._closed.get(identity), self._globs.searched_ns(found.globs)
        if mark and (mark.is_shadow or mark.position.offset != found.status.st_size):
            return True
        return searched_ns is not None and found.modified_ns >= searched_ns - TIME_SLACK_NS

    def _check_mark(self, found: Found) -> None:
        """Drops the mark of a file that was truncated, or whose inode was reused, while closed."""
        mark = self._closed.get(identity_of(found.status))
        if not mark:
            return
        with content.open_log(found.path) as file:
            fd = file.fileno()
            if identity_of(os.fstat(fd)) != mark.identity or _is_mark_of(fd, mark):
                return
            is_same_file = mark.born_unix_ns == birth_unix_ns(fd)
        if is_same_file or not self._globs.is_watched(found.globs):
            self._orphans.add(mark)
        if is_same_file:
            start = replace(_START, unread_since_ns=mark.position.unread_since_ns)
            self._closed[mark.identity] = replace(mark, position=start, is_copy=False)
        else:
            del self._closed[mark.identity]

    def _open(self, found: Found) -> None:
        file = content.open_log(found.path)
        try:
            if os.path.samestat(os.fstat(file.fileno()), found.status) and (
                mark := self._place(file.fileno(), found)
            ):
                source = self._globs.source_for(mark.globs)
                self._followed[mark.identity] = Followed(file, mark, source)
                self._closed.pop(mark.identity, None)
        finally:
            if identity_of(found.status) not in self._followed:
                file.close()

    def _place(self, fd: int, found: Found) -> Mark | None:
        """Where to go on in a file that is not being followed. None: leave it for now."""
        if content.is_utf16(fd):
            raise OSError("it is UTF-16; have it written as UTF-8")
        identity, globs = identity_of(found.status), found.globs
        fresh = Mark(identity, birth_unix_ns(fd), found.origin, globs, _START)
        old = self._closed.get(identity)
        if old and not _is_mark_of(fd, old):
            return None  # it has changed just now

        if old is None or old.is_shadow:
            is_rotated = rotated_from(found.path) == found.origin
            if is_rotated and (orphan := self._orphans.claim(fd, found.origin)):
                old = replace(orphan, is_copy=True)
            elif is_rotated and (position := self._shadow_position(fd, fresh)):
                shadow = replace(fresh, position=position, is_copy=True, is_shadow=True)
                self._closed[identity] = shadow
                return None
            elif not (found.is_named or _is_generation(found)):
                self._closed.pop(identity, None)
                return None

        if self._globs.starts_from_now(globs):
            return replace(fresh, position=start_at_end(fd))
        if old is None or (old.is_shadow and old.position.offset == 0):
            since_ns = created_ns(fd) if self._globs.searched_ns(globs) else None
            position = self._start(fd, globs, 0, since_ns)
            return replace(fresh, position=position, is_copy=found.path != found.origin)
        position = self._start(fd, globs, old.position.offset, old.position.unread_since_ns)
        mark = replace(fresh, origin=old.origin, position=position, is_copy=old.is_copy)
        if not found.is_named and position.offset == content.size_of(fd):
            self._closed[identity] = mark
            return None
        return mark

    def _shadow_position(self, fd: int, copy: Mark) -> FilePosition | None:
        """How much of it has been read in its original, if that is or may be still followed."""
        for original in self._followed.values():
            if original.mark.origin != copy.origin or original.mark.is_copy:
                continue
            is_start = content.is_start_of(fd, original.fd)
            progress = original.stream.progress()
            read = progress.position
            # The original was truncated just now, or may have been while its first lines were read.
            is_unread = read.end == 0 and progress.state is FileState.BEHIND
            if not content.still_holds(original.fd, read) or (is_unread and not is_start):
                if self._globs.is_watched(copy.globs):
                    self._is_undecided = True
                    return _START
            elif is_start:
                offset = min(content.size_of(fd), read.offset)
                return content.position_at(fd, offset, read.unread_since_ns)
        return None

    def _start(
        self, fd: int, globs: frozenset[str], offset: int, since_ns: int | None
    ) -> FilePosition:
        findtime_ns, is_watched = self._globs.findtime_ns(globs), self._globs.is_watched(globs)
        return start_at(fd, offset, since_ns, findtime_ns, is_watched)


def _is_mark_of(fd: int, mark: Mark) -> bool:
    return mark.born_unix_ns == birth_unix_ns(fd) and content.still_holds(fd, mark.position)


def _is_generation(found: Found) -> bool:
    """app.log.1 can only be an earlier app.log, whereas app.1.log may be another program's."""
    return rotated_from(found.path) == found.origin and found.path.startswith(found.origin)


def _originals_then_by_age(found: Found) -> tuple[bool, int]:
    return found.path != found.origin, found.status.st_mtime_ns


def _add_problem(findings: Findings, globs: Iterable[str], what: str, error: OSError) -> None:
    problem = f"{what}: {error.strerror or error}"
    for glob in globs:
        if problem not in findings.problems[glob][:_PROBLEMS_MAX]:
            findings.problems[glob].append(problem)
