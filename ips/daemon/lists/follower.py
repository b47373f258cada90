"""Keeps the firewall's lists in step with their sources and the config. For one thread."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ips.base.addresses import Network
from ips.base.errors import IpsError
from ips.daemon.firewall import send_allowlists, send_blocklist
from ips.daemon.lists.renewal import Renewal
from ips.engine.firewall.ranges import Ranges
from ips.firewall.lists.bounds import tcp_ports
from ips.firewall.lists.copies import Copies
from ips.firewall.lists.current import (
    CurrentList,
    Lists,
    checked,
    listed_protections,
    read_lists,
    room_for,
)
from ips.firewall.lists.files import FileState, file_state
from ips.firewall.lists.text import Listed
from ips.model.config import Config
from ips.model.jail import PortRange
from ips.model.lists import AddressList, Download, FleetAllowances, HostNames, Places
from ips.model.protection import Protection
from ips.protocol.firewall import open_list_file
from ips.protocol.requests import Root

log = logging.getLogger(__name__)

_FIRST_CONTENT_PATIENCE_S = 5
_LEAST_COPY_PAUSE_S, _USUAL_COPY_PAUSE_S = 60, 86400

Objection = Callable[[Lists], str | None]


class ListFollower:
    def __init__(self, root: Root, dry_run: bool, open_ports: frozenset[int]) -> None:
        """A dry run has no network and writes nothing, so it goes by files and copies."""
        self.current: Lists = ()
        self.protections: tuple[Protection, ...] = ()  # of the allowlists
        self._root, self._dry_run, self._open_ports = root, dry_run, open_ports
        self._opener = partial(open_list_file, root)
        self._renewals: dict[AddressList, Renewal] = {}
        self._saved: dict[AddressList, Listed] = {}
        self._is_tidy = False  # the copies of lists that have left the config are gone
        self._seen_states: list[FileState] = []

    def read(self, config: Config, is_start: bool) -> Lists:
        """Puts nothing in force. It waits a moment for a new list's content. At a start the stored
        bans wait too, so then it does that only for an allowlist that has no copy."""
        lists = list(read_lists(config, self.current, self._opener))
        known = {each.settings for each in self.current}
        self._renewals = {key: each for key, each in self._renewals.items() if key in known}
        for renewal in self._renewals.values():
            renewal.hurry()
        self._start_renewals(tuple(lists))
        deadline_s = time.monotonic() + _FIRST_CONTENT_PATIENCE_S
        for at, each in enumerate(lists):
            is_needed = each.settings.role == "allowlist" and not each.listed.entries
            is_awaited = is_needed if is_start else each.settings not in known
            if is_awaited and each.settings in self._renewals:
                patience_s = max(0, deadline_s - time.monotonic())
                lists[at] = self._renewals[each.settings].take(patience_s) or each
        return tuple(lists)

    def apply(self, wanted: Lists) -> None:
        """The allowlists come first, or a new blocklist would hit those who are to be spared."""
        if (allowed := _allowed(wanted)) != _allowed(self.current):
            send_allowlists(self._root, Ranges.union(allowed.values()))
            self.protections = tuple(listed_protections(wanted))
        before, after = _blocked(self.current), _blocked(wanted)
        self.current = tuple(each for each in wanted if each.settings.role == "allowlist") + tuple(
            each for each in self.current if each.settings.role == "blocklist"
        )  # what is in force if the rest fails
        for ports in [*(before.keys() - after.keys()), *after]:
            if before.get(ports) != after.get(ports):
                send_blocklist(self._root, Ranges.union(after.get(ports, ())), ports)
        self.current = wanted

    @contextmanager
    def changing_to(self, wanted: Lists) -> Iterator[None]:
        """Takes it back if the body raises."""
        before = self.current
        try:
            self.apply(wanted)
            yield
        except BaseException:
            self.apply(before)
            raise

    def follow(
        self, config: Config, of_fleet: Collection[Network] | None, objection: Objection
    ) -> None:
        """Once a second. `of_fleet` is None while that is not known."""
        self._renewals = {key: each for key, each in self._renewals.items() if key in config.lists}
        wanted = list(self._with_changed_files(config))
        self._start_renewals(tuple(wanted))
        for at, each in enumerate(wanted):
            if isinstance(each.settings.source, FleetAllowances) and of_fleet is not None:
                wanted[at] = _with_networks(each, of_fleet, room_for(each.settings, wanted))
            elif (renewal := self._renewals.get(each.settings)) and (renewed := renewal.take()):
                wanted[at] = renewed
                if renewed.listed.ranges is each.listed.ranges:
                    continue
                if cut_off := objection((renewed,)):
                    wanted[at] = each.failed(cut_off)
                    renewal.note_refusal()
                else:
                    role, name = each.settings.role.title(), each.settings.name
                    log.info('%s "%s" renewed: %s entries', role, name, renewed.listed.entries)
        try:
            self.apply(tuple(wanted))
        except IpsError as error:  # what was fetched is not in force, so it is fetched again later
            self.current = tuple(self._refused(each, wanted, error) for each in self.current)
            raise

    def save_copies(self, state_dir: Path) -> None:
        if self._dry_run:
            return
        copies, lists = Copies(state_dir), [each.settings for each in self.current]
        try:
            if not self._is_tidy or self._saved.keys() != {*lists}:
                self._saved = {key: self._saved.get(key, Listed()) for key in lists}
                self._is_tidy = True
                copies.remove_others(lists)
            for each in self.current:
                if _is_worth_saving(each, self._saved[each.settings]):
                    copies.save(each.settings, each.listed)
                    self._saved[each.settings] = each.listed
        except OSError as error:
            if lists:
                raise IpsError(
                    f"cannot keep a copy of the lists in {state_dir}: {error.strerror}"
                ) from None

    def warnings(self) -> list[str]:
        return [warning for each in self.current if (warning := each.warning())]

    def _refused(
        self, current: CurrentList, wanted: Collection[CurrentList], error: IpsError
    ) -> CurrentList:
        if current in wanted or not (renewal := self._renewals.get(current.settings)):
            return current
        renewal.note_refusal()
        return current.failed(f'{current.settings.role} "{current.settings.name}": {error}')

    def _with_changed_files(self, config: Config) -> Lists:
        """A file that still changes from one call to the next is being written."""
        states = [
            file_state(source, self._opener) if isinstance(source, Path) else None
            for source in (each.settings.source for each in self.current)
        ]
        is_still, self._seen_states = states == self._seen_states, states
        if not is_still or states == [each.state for each in self.current]:
            return self.current
        wanted = read_lists(config, self.current, self._opener)
        for role in {each.settings.role for each in wanted if each not in self.current}:
            lists = [each for each in wanted if each.settings.role == role]
            if not any(each.state and each.problem for each in lists):
                entries = sum(each.listed.entries for each in lists)
                log.info("%ss reloaded: %s entries", role.title(), f"{entries:,}")
        return wanted

    def _start_renewals(self, lists: Lists) -> None:
        """A list that this sandbox cannot reach is left to the daemon that will replace this."""
        for each in lists:
            is_fetched = isinstance(each.settings.source, Download | HostNames | Places)
            if is_fetched and tcp_ports([each.settings]) <= self._open_ports:
                if each.settings not in self._renewals:
                    self._renewals[each.settings] = Renewal(each, self._opener)
                self._renewals[each.settings].start_if_due(each, room_for(each.settings, lists))


def _allowed(lists: Lists) -> dict[str, Ranges]:
    """By label. Two results are equal if they hold the very same objects."""
    allowlists = (each for each in lists if each.settings.role == "allowlist")
    return {each.settings.label: each.listed.ranges for each in allowlists}


def _blocked(lists: Lists) -> dict[tuple[PortRange, ...], list[Ranges]]:
    groups: dict[tuple[PortRange, ...], list[Ranges]] = {}
    for each in lists:
        if each.settings.role == "blocklist":
            groups.setdefault(each.settings.ports, []).append(each.listed.ranges)
    return groups


def _with_networks(current: CurrentList, networks: Collection[Network], room: int) -> CurrentList:
    listed = Listed(Ranges.of_networks(networks), len(networks), time.time())
    if listed.ranges.packed == current.listed.ranges.packed:
        return CurrentList(current.settings, replace(listed, ranges=current.listed.ranges))
    try:
        return CurrentList(current.settings, checked(current.settings, listed, room))
    except IpsError as error:
        return current.failed(error)


def _is_worth_saving(current: CurrentList, saved: Listed) -> bool:
    listed = current.listed
    if not listed.entries and (current.problem or listed.renewed_unix_s is None):
        return False  # the copy may be good, and only unreadable now
    if listed.ranges is not saved.ranges or listed.memo != saved.memo:
        return True
    # Unchanged content is saved now and then, so that it is not taken for stale after a restart.
    pause_s = max(_LEAST_COPY_PAUSE_S, current.settings.every or _USUAL_COPY_PAUSE_S)
    return (listed.renewed_unix_s or 0) - (saved.renewed_unix_s or 0) >= pause_s
