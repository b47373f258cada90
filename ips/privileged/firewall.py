"""The firewall, as a part of the root process.

The daemon gets a way to write bans, and may define jails and send the lists' ranges. The rest of
the allowlist, the interfaces and the on-link networks come from what this process has read itself.
"""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ips.base.errors import IpsError
from ips.engine.firewall import KernelBan
from ips.firewall.interface_follower import InterfaceFollower, check_interfaces
from ips.firewall.lists.bounds import networks_of
from ips.firewall.offline import list_bans
from ips.firewall.pin_record import pin_dir_in_use, record_pin_dir, refuse_changed_pin_dir
from ips.firewall.repairs import RecentRepairs
from ips.host.protected import covers
from ips.model.config import Config
from ips.model.firewall import FirewallStatus
from ips.model.notation import NAME
from ips.privileged.lists import RootLists
from ips.privileged.part import Part
from ips.privileged.situations import Situations
from ips.protocol.descriptor import Descriptor
from ips.protocol.firewall import (
    DefineJail,
    ForgetJail,
    IsStillBanned,
    OpenedFirewall,
    SetAllowlists,
    SetBlocklist,
)
from ips.protocol.lifecycle import Situation

# A jail's name becomes part of nftables' names, and so of a ruleset that the operator saves.
_JAIL_NAME = re.compile(NAME)
_PORTS = range(2**16)
_LEFT_BANS = (
    'with no "interfaces" this daemon has no firewall, but an earlier one\'s bans are still '
    "enforced: stop it, and run `ips detach`"
)


class RootFirewall(Part):
    def __init__(self, situations: Situations, dry_run: bool) -> None:
        config = situations.now.config
        check_interfaces(config, situations.now.topology)
        self._situations, self._dry_run = situations, dry_run
        self._follower: InterfaceFollower | None = None
        self._is_kept = self._is_reloading = False
        self.lists = RootLists(situations)
        self._repairs = RecentRepairs()
        self._start_warnings = [_LEFT_BANS] if not dry_run and any(_left_bans(config)) else []

    def open(self, _: object) -> OpenedFirewall:
        with self._situations.changing, ExitStack() as undo:
            situation = self._situations.widest
            config = situation.config
            if self._follower or self._dry_run or config.interfaces == ():
                raise IpsError("this daemon gets no firewall, or has one already")
            refuse_changed_pin_dir(config.locations)
            allowed = list(networks_of(self.lists.allowlist()))
            self._follower = InterfaceFollower(
                config, situation.topology, allowed, self.lists.blocklist()
            )
            undo.callback(self.close)
            firewall = self._follower.firewall
            self._apply_allowlist()  # before the daemon can ban
            self.lists.apply_blocklists(firewall)
            adopted = firewall.take_adopted()
            access = firewall.hand_over()
            opened = OpenedFirewall(
                firewall.status(),
                tuple(map(Descriptor, access.descriptors)),
                access.used_records,
                Descriptor.holding(adopted.packed),
                {number: (jail.name, jail.ports) for number, jail in adopted.jails.items()},
                None if access.regulars is None else Descriptor(access.regulars),
            )
            undo.pop_all()
            return opened

    def keep(self, _: object) -> None:
        with self._situations.changing:
            self._opened()
            self._is_kept = True
            record_pin_dir(self._situations.now.config.locations)

    def status(self, _: object) -> FirewallStatus:
        return self._opened().firewall.status()

    def is_still_banned(self, request: IsStillBanned) -> bool:
        with self._situations.changing:  # one reading at a time: it may take much memory
            left = _left_bans(self._situations.now.config)
            return any(covers(ban.client, request.network) for ban in left)

    def define_jail(self, request: DefineJail) -> int:
        if not _JAIL_NAME.fullmatch(request.name):
            raise IpsError(f"{request.name[:200]!r} is no name for a jail")
        if not all(each.first in _PORTS and each.last in _PORTS for each in request.ports):
            raise IpsError(f'jail "{request.name[:200]}": a port is not between 0 and 65535')
        with self._situations.changing:
            handle = self._opened().firewall.handle
            return handle.define_jail(request.id, request.name, request.ports)

    def forget_jail(self, request: ForgetJail) -> None:
        with self._situations.changing:
            self._opened().firewall.handle.forget_jail(request.id)

    def set_allowlists(self, request: SetAllowlists) -> None:
        with self._situations.changing:
            self.lists.take_allowlists(request)
            self._apply_allowlist()

    def set_blocklist(self, request: SetBlocklist) -> None:
        with self._situations.changing:  # first, so that only one list at a time takes memory
            self.lists.take_blocklist(request, self._follower.firewall if self._follower else None)

    @contextmanager
    def changing_to(self, wanted: Situation) -> Iterator[None]:
        known = self._situations.now.config.interfaces or ()
        check_interfaces(wanted.config, wanted.topology, known)
        with ExitStack() as changes:
            if self._follower:
                changes.enter_context(self._follower.changing_to(wanted.config, wanted.topology))
            self._is_reloading = True
            changes.callback(setattr, self, "_is_reloading", False)
            yield

    def follow(self, situation: Situation) -> None:
        if self._follower:
            self._apply_allowlist()
            self.lists.apply_blocklists(self._follower.firewall)
            if not self._is_reloading:  # or it would let go of the new config's interfaces
                self._follower.follow(situation.topology)

    def tick(self) -> None:
        if self._follower and (repair := self._follower.firewall.repair()):
            self._repairs.add(repair, time.monotonic())

    def warnings(self) -> list[str]:
        found = follower.warnings() if (follower := self._follower) else []
        return found + self._repairs.warnings(time.monotonic()) + self._start_warnings

    def daemon_ended(self) -> None:
        """The next daemon gets new maps: this one may have left anything in its own."""
        self.close()

    def close(self) -> None:
        follower, self._follower = self._follower, None
        if follower and self._is_kept:
            follower.firewall.close()
        elif follower:
            follower.firewall.abandon()

    def _opened(self) -> InterfaceFollower:
        if not (follower := self._follower):
            raise IpsError("the firewall is not open")
        return follower

    def _apply_allowlist(self) -> None:
        if self._follower:
            self._follower.firewall.handle.set_list("allowlist", self.lists.allowlist())


def _left_bans(config: Config) -> Iterator[KernelBan]:
    if config.interfaces == ():
        with suppress(IpsError):  # a daemon that only detects needs no privileges
            yield from list_bans(pin_dir_in_use(config.locations))
