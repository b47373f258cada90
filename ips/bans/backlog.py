"""What waits for the disk, in bounded memory.

New bans can be dropped from it, since the table still has them. Lifts and commands cannot: nothing
else would tell the store of those.
"""

from collections import deque
from dataclasses import dataclass

from ips.bans.model import Unban
from ips.engine.ban_records import EARLY_ENDS, EventBatch, EventKind
from ips.engine.bans import NO_TIME_NS

BACKLOG_EVENTS = 2**19
BACKLOG_EVIDENCE_BYTES = 8 * 2**20
ESSENTIAL_EVENTS = 2**21


@dataclass
class Entry:
    change: EventBatch | Unban
    essential: bool = False
    swept_ns: int = NO_TIME_NS
    ticket: int = 0  # of a command that waits for it

    def __len__(self) -> int:
        return len(self.change) if isinstance(self.change, EventBatch) else 1


class Backlog:
    """It takes no lock."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._evidence_bytes = 0
        self.events = 0
        self.missed_from: int | None = None  # the table's number for the first ban to catch up on
        self.missed = 0  # about how many those are: shed events may have been expiries
        self.evidence_shed = 0
        self.essentials_lost = 0

    def __bool__(self) -> bool:
        return bool(self._entries)

    def note_missed(self, sequence: int | None) -> None:
        if sequence is not None and (self.missed_from is None or sequence < self.missed_from):
            self.missed_from = sequence

    def add(self, entry: Entry) -> None:
        if isinstance(batch := entry.change, EventBatch):
            self.note_missed(batch.first_shed)
            self.missed += 0 if batch.first_shed is None else batch.shed
            if self.events >= BACKLOG_EVENTS:
                self._reduce(entry)
            elif self._evidence_bytes >= BACKLOG_EVIDENCE_BYTES:
                self.evidence_shed += batch.evidence_lines()
                entry.change = batch.without_evidence()
        self._entries.append(entry)
        self._count(entry, 1)
        while self.events > ESSENTIAL_EVENTS and len(self._entries) > 1:
            self._count(lost := self._entries.popleft(), -1)
            self._reduce(lost)
            self.essentials_lost += len(lost)

    def take(self, events: int) -> list[Entry]:
        taken = []
        while self._entries and events > 0:
            taken.append(entry := self._entries.popleft())
            self._count(entry, -1)
            events -= len(entry)
        return taken

    def put_back(self, entries: list[Entry]) -> None:
        """After a failed write: keeps only what is essential, of these and of all that wait."""
        entries = entries + self.take(ESSENTIAL_EVENTS * 2)
        for entry in entries:
            self._reduce(entry)
            if len(entry) or entry.ticket:
                self._entries.append(entry)
                self._count(entry, 1)

    def _reduce(self, entry: Entry) -> None:
        if isinstance(batch := entry.change, EventBatch) and not entry.essential:
            self.note_missed(batch.first_sequence)
            if batch.first_sequence is not None:
                self.missed += batch.kinds().count(EventKind.BANNED)
            self.evidence_shed += batch.evidence_lines()
            entry.change, entry.essential = batch.only(EARLY_ENDS), True

    def _count(self, entry: Entry, sign: int) -> None:
        self.events += sign * len(entry)
        if isinstance(entry.change, EventBatch):
            self._evidence_bytes += sign * len(entry.change.evidence)
