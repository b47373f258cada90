"""Whom the proxies are to refuse: the bans of the chosen jails, less the allowlist.

A look-up asks the ban table itself, so it is never behind. The whole list is a copy, which is made
when it is first wanted, and then follows the table's changes.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

from ips.bans.model import MANUAL_JAIL
from ips.bans.service import BanService
from ips.base.addresses import Network, format_network
from ips.engine.ban_records import BanRow
from ips.engine.packing import FOREVER_NS
from ips.model.config import ProxySettings
from ips.model.jail import ALL_JAILS, BanPolicy
from ips.outputs.proxies.allowlist import Allowlist, span_of

_WEB_PORTS = 80, 443
_IDS = 2**31 - 1  # a plug-in on a 32-bit machine can read no more


class Refusal(NamedTuple):
    expires_ns: int  # first, so that the greater of two lasts longer
    jail: str
    id: int


Refusals = dict[str, Refusal]  # by client


def goes_to_proxies(settings: ProxySettings | None, jail: str, policy: BanPolicy) -> bool:
    if not settings:
        return False
    if settings.jails == ALL_JAILS:
        return not policy.only_watches
    if settings.jails:
        return jail in (*settings.jails, MANUAL_JAIL)
    return not policy.ports or any(
        ports.holds("tcp", port) for ports in policy.ports for port in _WEB_PORTS
    )


class Mirror:
    """Safe from any thread."""

    def __init__(self, bans: BanService, wake: Callable[[], None]) -> None:
        self.settings: ProxySettings | None = None
        self._bans = bans
        self._feed = bans.feed(wake)
        self._lock = threading.Lock()
        self._numbers = count()
        self._allowlist = bans.allowlist, Allowlist(bans.allowlist)
        self._copied: tuple[frozenset[str], Allowlist] | None = None  # what the copy goes by
        self._whole: defaultdict[str, Refusals] = defaultdict(dict)  # by jail
        self._holed: dict[tuple[str, str], Refusals] = {}  # the parts, by jail and client
        self._merged: Refusals | None = None

    def covering(self, network: Network) -> Iterator[tuple[str, Refusal]]:
        """Those that hold all of the network, narrowest first."""
        for ban in self._bans.covering(network):
            policy = self._bans.policies().get(ban.jail, BanPolicy())
            if goes_to_proxies(self.settings, ban.jail, policy):
                _, first, last = span_of(str(network))
                for part in self._current_allowlist().cut_from(format_network(ban.client)):
                    _, part_first, part_last = span_of(part)
                    if part_first <= first and last <= part_last:
                        yield part, self._refusal(ban.jail, ban.expires_ns)

    def listing(self, wants_jail: Callable[[str], bool] | None = None) -> Refusals:
        """Each client's longest. It is the very same object while nothing changes: leave it so."""
        with self._lock:
            self._catch_up()
            if wants_jail:
                return self._merge(wants_jail)
            if self._merged is None:
                self._merged = self._merge(lambda _: True)
            return self._merged

    def follow(self) -> None:
        """Keeps the changes from piling up while nobody asks."""
        with self._lock:
            if self._copied:
                self._catch_up()
            else:
                self._feed.take()

    def _current_allowlist(self) -> Allowlist:
        networks, allowlist = self._allowlist
        if (latest := self._bans.allowlist) is not networks:
            allowlist = allowlist if latest == networks else Allowlist(latest)
            self._allowlist = latest, allowlist
        return allowlist

    def _catch_up(self) -> None:
        policies = self._bans.policies().items()
        jails = frozenset(
            name for name, each in policies if goes_to_proxies(self.settings, name, each)
        )
        wanted = jails, self._current_allowlist()
        changes = self._feed.take()
        if not changes.missed and wanted == self._copied:
            self._apply(changes.rows(), *wanted, {})
            return
        earlier, self._copied, self._merged = self._whole, None, None
        self._whole, self._holed = defaultdict(dict), {}
        rows = ((row, True) for chunk in self._feed.snapshot() for row in chunk.rows())
        self._apply(rows, *wanted, earlier)
        self._copied = wanted

    def _apply(
        self,
        rows: Iterable[tuple[BanRow, bool]],
        jails: frozenset[str],
        allowlist: Allowlist,
        earlier: dict[str, Refusals],
    ) -> None:
        """A ban that is in `earlier` keeps its id, so that no bouncer hears of it again."""
        for (client, jail, _, expires_ns, _), is_banned in rows:
            if jail not in jails:
                continue
            self._merged = None
            if not is_banned:
                self._whole[jail].pop(client, None)
                self._holed.pop((jail, client), None)
                continue
            refusal = self._refusal(jail, expires_ns)
            if allowlist.overlaps(client):
                self._holed[jail, client] = dict.fromkeys(allowlist.cut_from(client), refusal)
                continue
            known = earlier[jail].get(client) if jail in earlier else None
            is_same = known and known.expires_ns == refusal.expires_ns
            self._whole[jail][client] = known if known and is_same else refusal

    def _refusal(self, jail: str, expires_ns: int | None) -> Refusal:
        return Refusal(expires_ns or FOREVER_NS, jail, next(self._numbers) % _IDS + 1)

    def _merge(self, wants_jail: Callable[[str], bool]) -> Refusals:
        groups = [group for jail, group in self._whole.items() if wants_jail(jail)]
        groups += [group for (jail, _), group in self._holed.items() if wants_jail(jail)]
        merged: Refusals = {}
        for group in groups:
            both = {each: max(merged[each], group[each]) for each in merged.keys() & group.keys()}
            merged |= group
            merged |= both
        return merged
