"""A ban or an unban, as actions are told of it."""

import socket
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ips.base.terminal import printable
from ips.base.units import format_duration
from ips.model.config import EventKind
from ips.model.facts import Fact
from ips.model.geo import Place

MAX_LINES = 10
MAX_LINE_CHARACTERS = 1000


@dataclass(frozen=True, slots=True)
class Notice:
    kind: EventKind
    address: str
    jail: str
    since: float  # Unix seconds
    expires: float | None  # None: never
    failures: int = 0
    lines: tuple[str | bytes, ...] = ()  # hostile: use `safe_lines`
    place: Place = field(default_factory=Place)

    @property
    def duration(self) -> int | None:
        return None if self.expires is None else round(self.expires - self.since)

    def safe_lines(self) -> list[str]:
        """With no NUL, line end or terminal escape left in them."""
        return [printable(line[:MAX_LINE_CHARACTERS]) for line in self.lines[-MAX_LINES:]]

    def summary(self) -> str:
        """Holds no log text."""
        if self.kind == "unban":
            return f"[{self.jail}] Unban {self.address}"
        length = "forever" if self.duration is None else f"for {format_duration(self.duration)}"
        return f"[{self.jail}] Ban {self.address} {length}"

    def whereabouts(self) -> str:
        """To follow the summary. A network's owner chose its operator's name."""
        return f" ({known})" if (known := str(self.place)) else ""

    def facts(self) -> dict[str, Fact]:
        """Holds no log text. These are fields of a webhook."""
        return {
            "event": self.kind,
            "address": self.address,
            "jail": self.jail,
            "since": int(self.since),
            "expires": None if self.expires is None else int(self.expires),
            "duration": self.duration,
            "failures": self.failures,
            "host": socket.gethostname(),
            "country": self.place.country,
            "asn": self.place.asn,
            "operator": self.place.operator,
        }


def counts_by_kind(notices: Iterable[Notice]) -> list[str]:
    kinds = Counter(notice.kind for notice in notices)
    return [f"{count} {kind}{'s' * (count > 1)}" for kind, count in sorted(kinds.items())]
