"""Opens the journal's files for the daemon. It goes by their names and times, and reads none.

The daemon gets the system's files and those of the users whom its matches name, and of these only
the ones that were written within `findtime`.
"""

import ctypes
import glob
import os
import re
import stat
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from ips.base.errors import IpsError
from ips.languages.config.review import is_forgeable
from ips.model.config import Config
from ips.model.jail import Jail
from ips.model.source import JournalSpec
from ips.protocol.descriptor import Descriptor
from ips.protocol.sources import JournalFiles, OpenedSource, Presence, SourceState
from ips.sources import inotify
from ips.sources.journal.matches import users_of, with_user_ids
from ips.sources.kind import Kind, Site, Stored, specs_of
from ips.sources.usual import possible_sources
from ips.sources.writers import has_writer

_JOURNALD_SOCKET = "/run/systemd/journal/socket"
_SYSLOG_SOCKET, _JOURNALDS_SYSLOG_SOCKET = "/dev/log", "/run/systemd/journal/dev-log"
_VOLATILE, _PERSISTENT = _FOLDERS = ("/run/log/journal", "/var/log/journal")
_FILE_NAME = re.compile(r"(?:system|user-(?P<uid>\d+))(?P<archived>@.*)?\.journal~?")
_FILES_MAX = 250  # what one reply can carry
_SLACK_SECONDS = 60
_RESTART_CHECKS = 3


class JournalKind(Kind[JournalSpec]):
    remedy = "Try the match with journalctl, or name a log file in `sources`."

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._unwritten: Counter[str] = Counter()  # by source: checks in a row with no writer

    def presence(self, spec: JournalSpec, config: Config) -> Presence:
        return Presence.IN_USE if _is_storing() and not _obstacle(spec) else Presence.ABSENT

    def review(self, config: Config) -> Iterator[str]:
        for jail, spec in specs_of(config, JournalSpec):
            for terms in map(" ".join, filter(is_forgeable, spec.groups)):
                yield f'jail "{jail}": any local user can fit the journal match "{terms}": add _UID'

    def obstacles(self, spec: JournalSpec, config: Config) -> list[str]:
        if self.presence(spec, config) is Presence.ABSENT:
            return ["journald is not running, or its journal cannot be read"]
        return []

    def stored(self, spec: JournalSpec, since: float) -> Stored | None:
        if _obstacle(spec):
            return None
        paths = _paths(spec, since)
        return Stored(tuple(paths[:_FILES_MAX]), since, with_user_ids(spec.groups))

    def open(self, spec: JournalSpec, config: Config, is_damaged: bool) -> OpenedSource:
        """The files change with every rotation, so the daemon asks for them apart from this."""
        if obstacle := _obstacle(spec):
            raise IpsError(obstacle)
        return OpenedSource((), self.check(spec, config))

    def check(self, spec: JournalSpec, config: Config) -> SourceState:
        """Only the folders that were there are watched, and a package may add its user."""
        edition = repr((list(filter(os.path.isdir, _FOLDERS)), with_user_ids(spec.groups)))
        name = spec.source_name
        self._unwritten[name] = 0 if _is_storing() else self._unwritten[name] + 1
        if self._unwritten[name] <= _RESTART_CHECKS:
            return SourceState(edition)
        warning = "journald stores nothing: it has stopped, or has Storage=none"
        return SourceState(edition, (warning,))

    def open_recent(self, spec: JournalSpec, config: Config, watcher: Descriptor) -> JournalFiles:
        # Parents first, and all before the listing, so that no new file goes unnoticed.
        changes = inotify.CREATE | inotify.MOVED_TO | inotify.DELETE | inotify.ONLY_FOLDER
        for folder in _FOLDERS:
            inotify.add_watch(watcher, folder, changes)
        for folder in _local_folders():
            inotify.add_watch(watcher, folder, changes | inotify.MODIFY)
        return _open_files(spec, _paths(spec, _recent(_jails_of(spec, config))))

    def open_history(self, spec: JournalSpec, config: Config) -> JournalFiles:
        """The service's files of this boot, and other users' recent ones. Only where a syslog
        daemon's file is there to be checked against them."""
        jails = [jail for jail in _jails_of(spec, config) if _has_syslog_file(jail, spec)]
        if not jails:
            raise IpsError("no jail checks a file against this journal")
        boot = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - _SLACK_SECONDS
        return _open_files(spec, _paths(spec, boot, _recent(jails), with_quiet=False))

    def syslog_reaches_journal(self) -> bool:
        with suppress(OSError):
            if not os.path.samefile(_SYSLOG_SOCKET, _JOURNALDS_SYSLOG_SOCKET):
                return False
        return _is_storing()


def is_journald_running() -> bool:
    return os.path.exists(_JOURNALD_SOCKET)


def _is_storing() -> bool:
    """With Storage=none, the files of earlier days are still there, but nobody has them open."""
    return is_journald_running() and any(has_writer(it) is not False for it in _system_journals())


def _local_folders() -> list[str]:
    """Not those of other machines, or of journal namespaces."""
    folders = glob.glob(f"{_VOLATILE}/{'[0-9a-f]' * 32}")
    with suppress(OSError):
        folders.append(f"{_PERSISTENT}/{Path('/etc/machine-id').read_text().strip()}")
    return folders


def _system_journals() -> list[str]:
    return [f"{folder}/system.journal" for folder in _local_folders()]


@cache
def _has_library() -> bool:
    with suppress(OSError):
        return bool(ctypes.CDLL("libsystemd.so.0"))
    return False


def _obstacle(spec: JournalSpec) -> str | None:
    if not any(os.access(path, os.R_OK) for path in _system_journals()):
        return f"there is no journal to read in {' or '.join(_FOLDERS)}"
    if not _has_library():
        return "libsystemd.so.0 is missing; install libsystemd0 or systemd-libs"
    if spec.groups and not with_user_ids(spec.groups):
        return "this host has none of the users that _UID names"
    return None


def _jails_of(spec: JournalSpec, config: Config) -> list[Jail]:
    return [
        jail
        for jail in config.jails.values()
        if spec in possible_sources(jail) or (spec.container and jail.containers)
    ]


def _has_syslog_file(jail: Jail, journal: JournalSpec) -> bool:
    later = (
        ()
        if journal not in jail.usual_sources
        else jail.usual_sources[jail.usual_sources.index(journal) :]
    )
    return any(it.may_be_syslogs and glob.glob(it.subject, recursive=True) for it in later)


def _recent(jails: list[Jail]) -> float:
    return time.time() - max(jail.findtime for jail in jails) - _SLACK_SECONDS


def _paths(
    spec: JournalSpec, since: float, others_since: float | None = None, *, with_quiet: bool = True
) -> list[str]:
    """The newest first. Users whom the matches do not name have `others_since`, or are left out.

    `with_quiet` includes any that journald may write to next, however old.
    """
    chosen, users = [], users_of(spec.groups)
    for path in (it for folder in _local_folders() for it in glob.glob(f"{folder}/*.journal*")):
        name = _FILE_NAME.fullmatch(os.path.basename(path))
        if not name:
            continue
        is_of_other = name["uid"] and users is not None and int(name["uid"]) not in users
        if (oldest := others_since if is_of_other else since) is None:
            continue
        with suppress(FileNotFoundError):
            status = os.lstat(path)
            changed, is_active = max(status.st_mtime, status.st_ctime), not name["archived"]
            if stat.S_ISREG(status.st_mode) and (changed >= oldest or (is_active and with_quiet)):
                chosen.append((is_active and not name["uid"], changed, path))
    return [path for *_, path in sorted(chosen, reverse=True)]


def _open_files(spec: JournalSpec, chosen: list[str]) -> JournalFiles:
    files = []
    for path in chosen[:_FILES_MAX]:
        with suppress(FileNotFoundError):  # renamed just now, of which the watcher tells
            files.append(Descriptor(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)))
    return JournalFiles(tuple(files), len(chosen) > _FILES_MAX, with_user_ids(spec.groups))


KIND = JournalKind
