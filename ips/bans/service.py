"""The daemon's one object for bans: the table, its store, and who hears of their changes."""

import logging
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from ips.addresses import Network, format_network
from ips.bans import database, offline, restore
from ips.bans.courier import Courier, Subscriber
from ips.bans.model import MANUAL_JAIL, BanStats, NotStored, StoredBan, StoreStats, Unban, Unbanned
from ips.bans.refusals import Refusals
from ips.bans.writer import StoreWriter
from ips.config.model import Config
from ips.engine.ban_records import Ban, BanChunk, EventBatch, EventKind
from ips.engine.bans import BanTable, Mode, Outcome, length_ns, now_ns
from ips.engine.convert import FOREVER_NS
from ips.errors import IpsError
from ips.jails.model import BanPolicy

if TYPE_CHECKING:
    from ips.engine.firewall import FirewallHandle, KernelBans

logger = logging.getLogger("ips.bans")

CONFIRM_SECONDS = 20
_HISTORY_WAIT_SECONDS = 2
_CHECK_INTERVAL_NS = 10**9
_NAMED_UNBANS = 1000

_REFUSALS = {
    Outcome.PROTECTED: "it is in ignoreip or protected, which beats every ban",
    Outcome.NO_ROOM: "the ban table is full; raise max_bans and restart",
    Outcome.WRITE_FAILED: "the firewall refused it; see `ips status`",
}


class BanService:
    """Safe from any thread once it is started. Only commands and `history` wait for the disk."""

    def __init__(
        self, config: Config, firewall: "FirewallHandle | None", dry_run: bool = False
    ) -> None:
        self.table = BanTable(config.max_bans, firewall)
        self._config = config
        self._state_dir = config.locations.state_dir
        self._writer = (
            None if dry_run else StoreWriter(self._state_dir, self.table, config.history_retention)
        )
        self._courier = Courier(self.table, self._writer, self._check_now_and_then)
        self._refusals = Refusals()
        self._checking = threading.Lock()
        self._next_check_ns = 0
        self._start_warnings: list[str] = []
        self._served = b""
        self._unban_subscribers: list[Callable[[Unban], None]] = []

    def subscribe(self, subscriber: Subscriber) -> None:
        """It must not block. It hears of no ban that was restored or adopted."""
        self._courier.subscribers.append(subscriber)

    def subscribe_to_unbans(self, subscriber: Callable[[Unban], None]) -> None:
        """It hears of each command in its order among the events, even one that lifts nothing."""
        self._unban_subscribers.append(subscriber)

    def deliver_events(self) -> None:
        """Returns once the subscribers have heard of every change so far."""
        self._courier.deliver()

    def start(self, allowlist: Collection[Network], adopted: "KernelBans | None" = None) -> None:
        """Returns with every earlier ban in force. Call it before any worker runs."""
        self._define_jails(self._config)
        self.table.set_allowlist(allowlist)
        if self._writer:
            self._recover(self._writer, adopted)
            self._writer.start()
        self._lift_ignored(self._config, {})
        self.table.lift_within(allowlist, EventKind.ALLOWED)
        self._courier.start()

    def take_served(self) -> bytes:
        """Once, after `start`: what Engine.set_served takes."""
        served, self._served = self._served, b""
        return served

    def configure(self, config: Config, allowlist: Collection[Network]) -> None:
        self._define_jails(config)
        self.set_allowlist(allowlist)
        with self._courier.lock:
            self._lift_ignored(
                config, {name: jail.ignoreip for name, jail in self._config.jails.items()}
            )
        self._config = config

    def set_allowlist(self, allowlist: Collection[Network]) -> None:
        with self._courier.lock:
            self.table.set_allowlist(allowlist)

    def ban(
        self,
        networks: Sequence[Network],
        seconds: float | None,
        jail: str = MANUAL_JAIL,
        force: bool = False,
    ) -> list[Ban]:
        """Takes the place of that jail's bans of them. All that it returns is on the disk.

        `force` records a ban of an allowlisted client, whom the firewall still lets through.
        """
        length = length_ns(seconds)
        with self._courier.lock:
            now = now_ns()
            expires_ns = None if length == FOREVER_NS else now + length
            bans = [Ban(network, jail, now, expires_ns) for network in dict.fromkeys(networks)]
            outcomes = self.table.put(self.table.pack(bans), Mode.FORCE if force else Mode.REPLACE)
            results = list(zip(bans, map(Outcome, outcomes), strict=True))
            added = [ban for ban, outcome in results if outcome is Outcome.ADDED]
            # The queue may have shed their events, so the store gets them by a way of their own.
            chunk = BanChunk(self.table.pack(added), self.table.names)
            ticket = self._submit(EventBatch.announcing(chunk))
        self._confirm(ticket, "the ban is in force", added)
        if refused := [(ban, outcome) for ban, outcome in results if outcome is not Outcome.ADDED]:
            ban, outcome = refused[0]
            others = f" ({len(added):,} of {len(bans):,} were banned)" if len(bans) > 1 else ""
            raise IpsError(f"cannot ban {format_network(ban.client)}: {_REFUSALS[outcome]}{others}")
        return added

    def unban(self, network: Network | None, jail: str | None = None) -> Unbanned:
        """Lifts what model.Unban selects. That is on the disk when it returns."""
        prefixes = {name: each.ipv6_prefix for name, each in self._config.jails.items()}
        with self._courier.lock:
            self._courier.deliver()
            unban = Unban(network, jail, now_ns(), prefixes)
            failed = self._lift(unban)
            for subscriber in self._unban_subscribers:
                subscriber(unban)
            events = self._courier.deliver().only([EventKind.LIFTED])
            ticket = self._submit(EventBatch(b"", b"", self.table.names) if failed else unban)
        named = [event.ban for event in islice(events, _NAMED_UNBANS)]
        result = Unbanned(len(events), named)
        self._confirm(ticket, "the ban is lifted", result)
        if failed:
            raise IpsError(f"the firewall refused to lift {failed:,} bans; see `ips status`")
        return result

    def add_remote(self, bans: Iterable[Ban]) -> bytes:
        """Returns each one's Outcome. A ban that lasts as long already is left alone."""
        with self._courier.lock:
            return self.table.put(self.table.pack(bans), Mode.EXTEND)

    def listing(self, jail: str | None = None) -> Iterator[BanChunk]:
        return self.table.chunks(jail, ends_after_ns=now_ns())

    def covering(self, network: Network) -> list[Ban]:
        return self.table.covering(network, now_ns())

    def history(self, network: Network, limit: int = 20) -> list[StoredBan]:
        """Newest first. What is in force comes from the table, so it needs no working store."""
        stored = []
        if self._writer:
            with self._courier.lock:
                ticket = self._submit(EventBatch(b"", b"", self.table.names))
            self._writer.wait(ticket, _HISTORY_WAIT_SECONDS)
            try:
                stored = offline.history(self._state_dir, network, limit)
            except IpsError as error:
                logger.warning("%s", error)
        details = {(row.ban.client, row.ban.jail): row for row in reversed(stored) if not row.ended}
        running = [
            replace(details.get((ban.client, ban.jail), StoredBan(ban)), ban=ban)
            for ban in self.covering(network)
        ]
        rows = running + [row for row in stored if row.ended]
        return sorted(rows, key=lambda row: row.ban.since_ns, reverse=True)

    def stats(self) -> BanStats:
        return BanStats(self.table.stats(), self._writer.stats() if self._writer else StoreStats())

    def warnings(self) -> list[str]:
        store = self._writer.warnings() if self._writer else []
        return self._start_warnings + self._check_refusals() + store

    def close(self) -> None:
        """Stores what is waiting. The bans stay in the firewall."""
        self._courier.close()
        if self._writer:
            self._writer.close()

    def _define_jails(self, config: Config) -> None:
        self.table.define_jail(MANUAL_JAIL, BanPolicy())
        for jail in config.jails.values():
            self.table.define_jail(jail.name, jail.policy, jail.ignoreip)
        self.table.set_memory(config.history_retention)
        if self._writer:
            self._writer.retention.set_seconds(config.history_retention)

    def _lift_ignored(self, config: Config, before: dict[str, tuple[Network, ...]]) -> None:
        for jail in config.jails.values():
            if jail.ignoreip != before.get(jail.name):
                self.table.lift_within(jail.ignoreip, EventKind.ALLOWED, jail.name)

    def _recover(self, writer: StoreWriter, adopted: "KernelBans | None") -> None:
        try:
            with offline.opened(self._state_dir) as store:
                if store:
                    restore.remember_past(self.table, store)
                self._adopt(writer, adopted)
                adopted = None
                outcomes = restore.restore(self.table, store) if store else None
                if store:
                    self._served = restore.served(self.table, store, self._config.jails.values())
            if outcomes and (left := outcomes[Outcome.NO_ROOM] + outcomes[Outcome.WRITE_FAILED]):
                self._warn(f"{left:,} stored bans did not fit: raise max_bans and restart")
        except database.FAULTS as error:
            self._adopt(writer, adopted)
            if database.is_damage(error):
                writer.keep_aside(error)
            else:
                self._warn(
                    f"cannot read {writer.path}: {database.describe(error)}. "
                    "Its bans are not restored until the next start"
                )
        if count := self.table.stats().banned:
            logger.info("took over %s earlier %s", f"{count:,}", "ban" if count == 1 else "bans")

    def _adopt(self, writer: StoreWriter, adopted: "KernelBans | None") -> None:
        if adopted:
            restore.adopt(self.table, adopted)
            writer.catch_up(1)  # those that turn out to be stored lose their number

    def _warn(self, warning: str) -> None:
        self._start_warnings.append(warning)
        logger.warning(warning)

    def _lift(self, unban: Unban) -> int:
        """Returns how many bans the firewall kept."""
        network = unban.network
        failed = 0
        if network is None or network.num_addresses > 1:
            failed += self.table.lift_within(unban.networks, EventKind.LIFTED, unban.jail).failed
        if network and not failed:
            around = filter(unban.selects_covering, self.covering(network))
            failed += self.table.lift(self.table.pack(around), EventKind.LIFTED).failed
        return failed

    def _submit(self, change: EventBatch | Unban) -> int:
        self._courier.deliver()
        return self._writer.add_command(change) if self._writer else 0

    def _confirm(self, ticket: int, effect: str, result: object) -> None:
        if self._writer and (trouble := self._writer.wait(ticket, CONFIRM_SECONDS)):
            raise NotStored(
                f"{effect}, but that is not in {self._writer.path} yet: {trouble}. "
                "Until it is, a restart may undo it",
                result,
            )

    def _check_refusals(self) -> list[str]:
        with self._checking:
            return self._refusals.check(self.table.stats(), now_ns())

    def _check_now_and_then(self) -> None:
        if (now := now_ns()) >= self._next_check_ns:
            self._next_check_ns = now + _CHECK_INTERVAL_NS
            self._check_refusals()
