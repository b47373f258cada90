"""The engine over files, on their own stamps and with no kernel part."""

import json
import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import BinaryIO

from ips.base.addresses import Network
from ips.engine._native import ffi, lib
from ips.engine.bans import NO_TIME_NS, BanTable
from ips.engine.convert import from_c_network, owned
from ips.engine.counts import DEFAULT_TRACKER_BYTES, JailCounts
from ips.engine.failures import Failure, to_c_failures
from ips.engine.matcher import Matcher
from ips.model.jail import BanPolicy, Jail

MAX_MERGED_LINES: int = lib.IPS_MAX_HELD_HITS
_MAX_BANS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Totals:
    bytes: int
    lines: int
    failures: int
    bans: int
    oversized: int  # lines skipped for their length
    forged: int  # lines skipped because a visitor may have written them
    gave_up: int  # lines skipped at a pattern's match limit
    by_name: int  # lines of failures that give a host's name and no address
    offenders: int
    unlisted_failures: int  # of clients beyond what `offenders` can hold
    unstamped: int  # failures with no time, which lead to no ban
    early_merges: int  # times that `Scan.merging` ran out of room


@dataclass(frozen=True)
class OffenderTotals:
    jail: str
    client: Network
    failures: int
    bans: int
    first: float | None  # Unix seconds; None if no failure had a stamp
    last: float | None


@dataclass(frozen=True)
class LineFailure:
    line: int
    address: str
    count: int


def _seconds(time_ns: int) -> float | None:
    return None if time_ns == NO_TIME_NS else time_ns / 1e9


def _repeatable(policy: BanPolicy) -> BanPolicy:
    """A scan gives the same answer every time, and each of its bans has a line."""
    escalation = policy.escalation and replace(policy.escalation, jitter=0)
    return replace(policy, escalation=escalation, network_ban=None)


class Scan:
    """Counts go on from one file to the next. Events are written to `events_fd` as JSON Lines.

    With `writes_missed`, the lines that no pattern takes are written there in their place.
    """

    def __init__(
        self,
        jails: Sequence[Jail],
        *,
        workers: int = 1,
        ignoreip: Collection[Network] = (),
        events_fd: int = -1,
        writes_missed: bool = False,
        tracker_bytes: int = DEFAULT_TRACKER_BYTES,
        prefilter: bool = True,
    ) -> None:
        self.jails = jails
        self._matcher = Matcher(jails, prefilter=prefilter)
        # Not the daemon's table, so not ips.bans' to own: this one runs on the log's clock, has
        # no firewall and no store, and only tells the scan which clients are already banned.
        self._bans = BanTable(_MAX_BANS_AT_ONCE, events=False)
        self._bans.set_allowlist(ignoreip)
        self._counts = [JailCounts(jail, tracker_bytes) for jail in jails]
        self._names = [ffi.new("char[]", json.dumps(jail.name).encode()) for jail in jails]
        self._rule_hits = [
            ffi.new("uint64_t[]", len(jail.filter.all_rules) + len(jail.filter.ignore))
            for jail in jails
        ]
        structs = [
            counts.as_struct(self._bans.define_jail(jail.name, _repeatable(jail.policy)))
            for jail, counts in zip(jails, self._counts, strict=True)
        ]
        scan_jails = list(zip(self._names, self._rule_hits, strict=True))
        self._plan = {
            "matcher": self._matcher.handle,
            "jails": ffi.new("struct ips_jail[]", structs),
            "scan_jails": ffi.new("struct ips_scan_jail[]", scan_jails),
            "jail_count": len(jails),
            "bans": self._bans.handle,
            "workers": workers,
            "events_fd": events_fd,
            "writes_missed": writes_missed,
        }
        pointer = lib.ips_scan_new(ffi.new("struct ips_scan_plan *", self._plan))
        self._handle = owned(pointer, lib.ips_scan_free, needs=self._bans)

    def read(self, fd: int, *, written_by: float | None = None, name: str | None = None) -> None:
        """Blocks until the end. `written_by` dates yearless stamps; `name` goes into the events."""
        more = f', "file": {json.dumps(name)}' if name else ""
        unix_now_ns = int(written_by or time.time()) * 10**9
        if error := abs(lib.ips_scan_read(self._handle, fd, unix_now_ns, more.encode())):
            raise OSError(error, os.strerror(error))

    @contextmanager
    def merging(self) -> Iterator[None]:
        """Counts the files that are read meanwhile together, by time, if a jail has good logins."""
        filters = [jail.filter for jail in self.jails]
        needs_lines = self._plan["writes_missed"] or any(each.max_lines > 1 for each in filters)
        if needs_lines or not any(each.successes for each in filters):
            yield
            return
        lib.ips_scan_begin_merge(self._handle)
        yield
        if error := abs(lib.ips_scan_end_merge(self._handle)):
            raise OSError(error, os.strerror(error))

    def add_failure(self, failure: Failure, jail: int = 0) -> bool:
        """Its time is Unix time. Returns whether it led to a ban."""
        return bool(lib.ips_scan_add_failure(self._handle, jail, to_c_failures([failure])[0]))

    def totals(self) -> Totals:
        """Any thread may ask, also during a read."""
        totals = ffi.new("struct ips_scan_totals *")
        lib.ips_scan_read_totals(self._handle, totals)
        return Totals(*(getattr(totals, field.name) for field in fields(Totals)))

    def standing(self, jail: int = 0) -> int:
        """The failures that still count towards a ban, of all clients together."""
        return sum(
            client.failures for client in self._counts[jail].top(self.totals().offenders + 1)
        )

    def rule_hits(self, jail: int = 0) -> list[int]:
        """How many lines each rule took, and then each ignore pattern."""
        return list(self._rule_hits[jail])

    def offenders(self, limit: int | None = None) -> list[OffenderTotals]:
        """With the most failures first."""
        found = ffi.new("struct ips_offender[]", self.totals().offenders)
        lib.ips_scan_sort_offenders(self._handle, found)
        return [
            OffenderTotals(
                self.jails[offender.jail].name,
                from_c_network(offender.client),
                offender.failures,
                offender.bans,
                _seconds(offender.first_ns),
                _seconds(offender.last_ns),
            )
            for offender in found[0 : min(limit or len(found), len(found))]
        ]


def _memory_file() -> BinaryIO:
    return open(os.memfd_create("ips-scan"), "w+b")


def failures_in(jail: Jail, lines: Iterable[bytes], *, prefilter: bool = True) -> list[LineFailure]:
    with _memory_file() as log, _memory_file() as output:
        log.writelines(line + b"\n" for line in lines)
        log.seek(0)
        Scan([jail], events_fd=output.fileno(), prefilter=prefilter).read(log.fileno())
        output.seek(0)
        return [
            LineFailure(event["line"], event["address"], event["count"])
            for event in map(json.loads, output)
            if event["event"] == "failure"
        ]
