"""Finds the files that globs name, and those that rotation has made of them."""

import contextlib
import glob as globbing
import os
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from ips.sources import clock
from ips.sources.files.marks import Identity, Mark
from ips.sources.files.rotation import is_compressed, rotated_from

TIME_SLACK_NS = 2 * clock.SECOND_NS  # file times are coarse


@dataclass
class Matches:
    files: list[tuple[str, os.stat_result]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass
class Found:
    path: str  # with no symlink in it
    status: os.stat_result
    origin: str  # the log that it is, or was rotated from
    globs: frozenset[str]
    is_named: bool  # by a glob; otherwise it lies beside its origin

    @property
    def modified_ns(self) -> int:
        """On CLOCK_BOOTTIME."""
        return clock.from_unix_ns(self.status.st_mtime_ns)


@dataclass
class Findings:
    files: dict[Identity, Found] = field(default_factory=dict)
    archives: dict[str, list[Found]] = field(default_factory=dict)  # .gz files, by origin
    folders: set[str] = field(default_factory=set)  # where new files may appear
    problems: dict[str, list[str]] = field(default_factory=dict)  # by glob


def identity_of(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def match_glob(glob: str) -> Matches:
    """The regular files, less the compressed ones."""
    matches, unfit = Matches(), []
    is_literal = globbing.escape(glob) == glob or os.path.lexists(glob)
    for path in [glob] if is_literal else globbing.iglob(glob, recursive=True):
        try:
            status = os.stat(path)
        except FileNotFoundError:
            continue
        except OSError as error:
            matches.problems.append(f"cannot read {path}: {error.strerror}")
            continue
        if not stat.S_ISREG(status.st_mode):
            unfit.append(f"{path} is not a regular file")
        elif is_compressed(path):
            unfit.append(f"{path} is compressed; `ips scan` reads such files")
        else:
            matches.files.append((path, status))
    if not matches.files and not matches.problems:
        matches.problems = unfit[:1] or ["there is no such file; it is read once it appears"]
    return matches


def search(globs: Collection[str], marks: Iterable[Mark]) -> Findings:
    findings = Findings()
    for glob in globs:
        _add_named(findings, glob)

    origins: dict[str, frozenset[str]] = {}
    known: dict[int, Mark] = {}
    for mark in marks:
        if reaching := mark.globs.intersection(globs):
            origins[mark.origin] = origins.get(mark.origin, reaching) | reaching
            known[mark.identity[1]] = mark
    for found in findings.files.values():
        origins[found.path] = origins.get(found.path, found.globs) | found.globs

    for folder in set(map(os.path.dirname, origins)):
        findings.folders.add(folder)
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):  # it has been rotated on; the next search tells
                    _add_relative(findings, entry, origins, known)
    return findings


def _add_named(findings: Findings, glob: str) -> None:
    matches = match_glob(glob)
    findings.problems[glob] = matches.problems
    findings.folders.add(os.path.dirname(glob))
    for path, status in matches.files:
        real = os.path.realpath(path)
        found = Found(real, status, real, frozenset(), is_named=True)
        findings.files.setdefault(identity_of(status), found).globs |= {glob}
        findings.folders.add(os.path.dirname(path))


def _add_relative(
    findings: Findings,
    entry: os.DirEntry[str],
    origins: dict[str, frozenset[str]],
    known: dict[int, Mark],
) -> None:
    is_archive = entry.name.endswith(".gz")
    origin = rotated_from(entry.path.removesuffix(".gz"))
    if origin not in origins:
        # A known inode under any other name: renamed, or reused for a file that is no log of ours.
        origin = known[entry.inode()].origin if entry.inode() in known else None
    if origin is None or not entry.is_file(follow_symlinks=False):
        return
    status = entry.stat(follow_symlinks=False)
    relative = Found(entry.path, status, origin, origins[origin], is_named=False)
    if is_archive:
        findings.archives.setdefault(origin, []).append(relative)
    elif not is_compressed(entry.name):
        found = findings.files.setdefault(identity_of(status), relative)
        if found.path == entry.path and origin == rotated_from(entry.path):
            found.origin = origin
            found.globs |= origins[origin]
