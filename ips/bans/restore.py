"""Fills the table at start-up from the firewall and the store.

The firewall may hold bans that were never stored, and the store bans that a reboot took from the
firewall, so the table gets both. What the store knows to be lifted is lifted in the firewall too.
"""

from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from ips.bans.database import FAULTS, Damaged
from ips.bans.model import Numbering
from ips.bans.store import Store
from ips.engine.ban_records import EventKind, renumber_jails
from ips.engine.bans import BanTable, Mode, Outcome, now_ns
from ips.engine.convert import FOREVER_NS, to_ns
from ips.errors import IpsError
from ips.jails.model import BanPolicy, Jail, PortRange

if TYPE_CHECKING:
    from ips.engine.firewall import KernelBans

_CATCH_UP_NS = 60 * 10**9  # for the sources to read what was logged before the start


def _stored(number: Callable[[str], int]) -> Numbering:
    """A name that the table refuses is damage, and must not keep the daemon from starting."""

    def checked(name: str) -> int:
        try:
            return number(name)
        except IpsError as error:
            raise Damaged(str(error)) from None

    return Numbering(checked)


def _jail_id(table: BanTable, name: str, ports: tuple[PortRange, ...]) -> int:
    """A jail that has left the config keeps its bans, on the ports that it had."""
    if name in table.policies():
        return table.jail_id(name)
    return table.define_jail(name, BanPolicy(ports=ports))


def remember_past(table: BanTable, store: Store) -> None:
    policies = table.policies()
    escalations = {name: each.escalation for name, each in policies.items() if each.escalation}
    if not escalations:
        return
    across_jails = any(escalation.across_jails for escalation in escalations.values())
    # Damage shows again while restoring, which first saves what it can.
    with suppress(*FAULTS):
        counted = policies if across_jails else escalations
        for bans in store.past({name: table.jail_id(name) for name in counted}):
            table.remember(bans)


def served(table: BanTable, store: Store, jails: Collection[Jail]) -> bytes:
    """The bans that have ended, or soon will, and whose failures could still be read again."""
    now = now_ns()
    oldest_ns = now - to_ns(max((jail.findtime for jail in jails), default=0))
    ids = {jail.name: table.jail_id(jail.name) for jail in jails}
    return b"".join(store.ending(ids, oldest_ns, now + _CATCH_UP_NS))


def adopt(table: BanTable, adopted: "KernelBans") -> None:
    ids = {old: _jail_id(table, jail.name, jail.ports) for old, jail in adopted.jails.items()}
    for bans in renumber_jails(adopted.packed, ids):
        table.put(bans, Mode.ADOPT)


def restore(table: BanTable, store: Store) -> Counter[Outcome]:
    """Returns what became of the stored bans that still run."""
    jails = _stored(lambda name: _jail_id(table, name, store.ports.get(name, ())))
    origins = _stored(table.origin_id)
    any_adopted = table.stats().banned > 0
    now = now_ns()
    outcomes: Counter[Outcome] = Counter()
    chunks = store.running(jails, origins, now, FOREVER_NS)
    # SQLite reads the next chunk while the kernel takes this one.
    with ThreadPoolExecutor(1) as reader:
        reading = reader.submit(next, chunks, b"")
        while bans := reading.result():
            reading = reader.submit(next, chunks, b"")
            results = table.put(bans, Mode.RESTORE)
            outcomes.update({outcome: results.count(outcome) for outcome in Outcome})
    if any_adopted:
        for bans in store.lifted({name: table.jail_id(name) for name in table.policies()}, now):
            table.lift(bans, EventKind.LIFTED, only_adopted=True)
    # These ended while no daemon ran. The first sweep announces that.
    for bans in store.running(jails, origins, store.swept_ns, now):
        table.put(bans, Mode.RESTORE)
    return outcomes
