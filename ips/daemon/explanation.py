"""The answer to `why`, which is put together alike with and without a daemon."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ips.addresses import Network, format_network
from ips.bans.model import StoredBan
from ips.config.ports import format_ports
from ips.control.protocol import Message
from ips.daemon.wire import UnixClock, with_origin
from ips.engine.counts import Offender
from ips.host.protected import Protection, covers, touching
from ips.jails.model import Jail, PortRange
from ips.terminal import printable

MAX_HISTORY = 20
MAX_COUNTS = 20


@dataclass
class Findings:
    """All that is known of one address or network."""

    network: Network
    bans: Sequence[StoredBan] = ()  # in force and ended, newest first
    ports: Mapping[str, tuple[PortRange, ...]] = field(default_factory=dict)  # by jail
    jails: Mapping[str, Jail] = field(default_factory=dict)
    allowlist: Iterable[Protection] = ()
    blocklists: Sequence[Path] = ()
    counts: Sequence[Offender] = ()
    notes: list[str] = field(default_factory=list)  # on what could not be found out
    host: str | None = None  # this one's name in its fleet

    def answer(self) -> Message:
        clock, bans, history = UnixClock(), [], []
        for entry in self.bans:
            told = with_origin(clock.ban(entry.ban), entry.ban.origin or self.host)
            told |= {"failures": entry.failures, "lines": list(map(printable, entry.evidence))}
            if entry.ended is None:
                ports = self.ports.get(entry.ban.jail, ())
                bans.append(told | {"ports": list(map(format_ports, ports))})
            else:
                ending = entry.ended.name.lower()
                history.append(told | {"ended": clock.unix(entry.ended_ns), "ending": ending})
        return {
            "address": format_network(self.network),
            "protected": [
                {"network": format_network(entry.network), "reason": entry.reason}
                for entry in touching(self.allowlist, self.network)
                if covers(entry.network, self.network)
            ],
            "ignored_by": [
                jail.name
                for jail in self.jails.values()
                if any(covers(ignored, self.network) for ignored in jail.ignoreip)
            ],
            "bans": bans,
            "blocklists": list(map(str, self.blocklists)),
            "counts": [
                {
                    "address": format_network(count.client),
                    "jail": count.jail,
                    "failures": count.failures,
                    "maxretry": self.jails[count.jail].maxretry,
                    "findtime": self.jails[count.jail].findtime,
                }
                for count in self.counts
                if count.jail in self.jails  # unless a reload is under way
            ],
            "history": history,
            "notes": self.notes,
        }
