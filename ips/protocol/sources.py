"""What the daemon asks of the root process about sources. `source` is a name as in `status`."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated

from msgspec import Meta, Struct

from ips.model.source import SourceSpec
from ips.protocol.descriptor import Descriptor
from ips.protocol.requests import Request

MAX_EARLIER_LOGS = 2000

Identity = tuple[int, int]  # a file's device and inode
Implied = dict[str, tuple[SourceSpec, ...]]  # by jail. Under "" are those that no jail reads


class Presence(IntEnum):
    ABSENT = 0
    ABANDONED = 1  # such as the auth.log of a syslog daemon that has since been removed
    IN_USE = 2


class SourceState(Struct, frozen=True):
    edition: str = ""  # once this differs from what it was at the opening, open the source again
    warnings: tuple[str, ...] = ()


class OpenedSource(Struct, frozen=True):
    descriptors: tuple[Descriptor, ...]
    state: SourceState


class ListImplied(Request[Implied], frozen=True):
    """The sources that follow from the latest config and this host, though no jail names them."""


class FindPresence(Request[Presence], frozen=True):
    source: str


class IsNamedByService(Request[bool | None], frozen=True):
    """Whether the service's settings name this usual source. None if they cannot be found."""

    source: str
    jail: str


class OpenSource(Request[OpenedSource], frozen=True):
    source: str
    is_damaged: bool = False  # so it must be made anew


class CheckSource(Request[SourceState], frozen=True):
    """Also gives it the owner and mode that a reload has asked for."""

    source: str


@dataclass
class Found:
    path: str  # with no symlink in it
    identity: Identity
    size: int
    modified_unix_ns: int
    log: str  # the path of the log that it is, or was rotated from
    globs: frozenset[str]
    is_named: bool  # by a glob; otherwise it lies beside its log


@dataclass
class Findings:
    files: dict[Identity, Found] = field(default_factory=dict)
    archives: list[Found] = field(default_factory=list)  # the logs' rotated .gz files
    # By the path that unpacking gives: when a compressed file was last written.
    packed_unix_ns: dict[str, int] = field(default_factory=dict)
    problems: dict[str, list[str]] = field(default_factory=dict)  # by glob
    cpu_seconds: float = 0  # what the search took


class SearchLogs(Request[Findings], frozen=True):
    """Finds the files that the globs name, and those that rotation has made of them."""

    globs: frozenset[str]
    earlier_logs: Annotated[list[str], Meta(max_length=MAX_EARLIER_LOGS)]  # they may have gone
    watcher: Descriptor | None  # an inotify instance, to be told when a folder gains a name


class OpenLog(Request[Descriptor], frozen=True):
    """A file of the latest search. Raises FileNotFoundError if another has taken its name."""

    identity: Identity


class WatchLog(Request[int], frozen=True):
    """Has the inotify instance told of writes to the log. Returns the watch, or -1."""

    log: Descriptor
    watcher: Descriptor
    once: bool


class HasWriter(Request[bool | None], frozen=True):
    """Whether any process has the log open for writing. None if the kernel will not say."""

    log: Descriptor


class FindDevice(Request[int], frozen=True):
    """The number of the file system that a log at this path would be on."""

    path: Annotated[str, Meta(max_length=4096)]


class JournalFiles(Struct, frozen=True):
    files: tuple[Descriptor, ...]
    is_partial: bool  # there were too many
    groups: tuple[tuple[str, ...], ...]  # the source's, with numbers for users' names


class OpenJournal(Request[JournalFiles], frozen=True):
    """The files that can hold the source's recent entries."""

    source: str
    watcher: Descriptor  # an inotify instance, to be told of new entries and new files


class OpenJournalHistory(Request[JournalFiles], frozen=True):
    """The files that tell who wrote a line of a syslog daemon's file."""

    source: str


class SyslogReachesJournal(Request[bool], frozen=True):
    source: str


class RuleFiles(Struct, frozen=True):
    sizes: dict[str, int]  # by name, in order
    contents: Descriptor  # of them all, one after the other


class ReadRuleFiles(Request[RuleFiles], frozen=True):
    jail: str


class StartDispatcher(Request[Descriptor], frozen=True):
    """In place of the jail's last one. Returns the socket of ips.protocol.dispatcher."""

    jail: str


class OpenAlertFile(Request[Descriptor], frozen=True):
    source: str
