"""`journal:` The local systemd journal, from a saved cursor on."""

import glob
import logging
import os
import time

from ips.config.model import Config
from ips.engine.convert import to_ns
from ips.engine.journal_source import JournalSource, has_journal_library
from ips.errors import IpsError
from ips.sources.inputs import Demand, SingleInput, Surroundings
from ips.sources.journal_matches import Group, with_suppression_notes, with_user_ids
from ips.sources.specs import JournalSpec
from ips.sources.usual import Presence

_log = logging.getLogger(__name__)

_JOURNALD_SOCKET = "/run/systemd/journal/socket"
_FOLDERS = ("/run/log/journal", "/var/log/journal")


class JournalInput(SingleInput[JournalSpec]):
    def __init__(self, demand: Demand[JournalSpec], surroundings: Surroundings) -> None:
        self._journal: JournalSource | None = None
        self._opened_with: tuple[list[str], tuple[Group, ...]] | None = None
        self._earliest_unix_ns = 0 if demand.catches_up else time.time_ns()
        super().__init__(demand, surroundings)

    @staticmethod
    def name_of(spec: JournalSpec) -> str:
        return "journal:" + " + ".join(" ".join(group) for group in spec.groups)

    @staticmethod
    def presence(spec: JournalSpec, config: Config) -> Presence:
        return Presence.IN_USE if is_journald_running() and not _obstacle(spec) else Presence.ABSENT

    def open(self) -> JournalSource:
        if obstacle := _obstacle(self.demand.spec):
            raise IpsError(obstacle)
        _, groups = self._opened_with = self._circumstances()
        cursor = self.surroundings.journal_cursors.get(self.name, "")
        since_ns = max(self._earliest_unix_ns, time.time_ns() - to_ns(self.demand.findtime))
        self._journal = JournalSource(self.name, with_suppression_notes(groups), cursor, since_ns)
        return self._journal

    def is_broken(self) -> bool:
        if errno := self._note_progress():
            _log.warning("%s: %s; opening it again", self.name, os.strerror(errno))
        return errno != 0 or self._circumstances() != self._opened_with

    def close(self) -> None:
        if self._journal:
            self._journal.stop()
            self._note_progress()
        self._journal = None
        super().close()

    def _circumstances(self) -> tuple[list[str], tuple[Group, ...]]:
        """libsystemd watches only the folders that it found, and a package may add its user."""
        return list(filter(os.path.isdir, _FOLDERS)), with_user_ids(self.demand.spec.groups)

    def _note_progress(self) -> int:
        assert self._journal
        progress = self._journal.progress()
        if progress.cursor:
            self.surroundings.journal_cursors[self.name] = progress.cursor
        return progress.errno


def is_journald_running() -> bool:
    return os.path.exists(_JOURNALD_SOCKET)


def _obstacle(spec: JournalSpec) -> str | None:
    files = (path for folder in _FOLDERS for path in glob.iglob(f"{folder}/*/system.journal"))
    if not any(os.access(path, os.R_OK) for path in files):
        return f"there is no journal to read in {' or '.join(_FOLDERS)}"
    if not has_journal_library():
        return "libsystemd.so.0 is missing; install libsystemd0 or systemd-libs"
    if spec.groups and not with_user_ids(spec.groups):
        return "this host has none of the users that _UID names"
    return None
