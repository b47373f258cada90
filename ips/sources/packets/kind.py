"""Opens a jail's capture, its rule files and the alert file. It reads no packet, and no rule."""

import socket
from collections.abc import Iterable

from ips.base.errors import IpsError
from ips.host.dispatcher import DispatcherProcess
from ips.model.config import Config
from ips.model.jail import Jail
from ips.model.source import PacketSpec
from ips.protocol.descriptor import Descriptor
from ips.protocol.sources import Implied, OpenedSource, RuleFiles, SourceState
from ips.sources.kind import Kind, Site
from ips.sources.packets.alert_file import open_alert_file
from ips.sources.packets.capture import open_capture
from ips.sources.packets.rule_files import read_rule_files


class PacketKind(Kind[PacketSpec]):
    remedy = "Capturing needs the interface to exist, CAP_NET_RAW, and AF_PACKET sockets."

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._dispatchers: dict[str, DispatcherProcess] = {}  # by jail

    def implied(self, config: Config) -> Implied:
        """A stranger's connection can be verified only where the replies to it leave, which takes
        a default route. Other interfaces lead to neighbours, whose scans are mostly monitoring."""
        jails = [
            jail.name for jail in config.jails.values() if jail.inspection and not jail.sources
        ]
        interfaces = (config.interfaces or self.site.routed_interfaces()) if jails else ()
        return {jail: tuple(PacketSpec(name, jail) for name in interfaces) for jail in jails}

    def lack(self, spec: PacketSpec) -> str | None:
        return None if _index_of(spec) else f'this host has no interface "{spec.interface}"'

    def obstacles(self, spec: PacketSpec, config: Config) -> list[str]:
        return [] if _index_of(spec) else ["there is no such interface"]

    def open(self, spec: PacketSpec, config: Config, is_damaged: bool) -> OpenedSource:
        state, capture_bytes = self.check(spec, config), _capture_bytes(spec, config)
        if not _index_of(spec):
            raise IpsError(f'there is no interface "{spec.interface}"')
        try:
            return OpenedSource(open_capture(spec.interface, capture_bytes, config.workers), state)
        except PermissionError:
            raise IpsError("capturing packets needs root, or CAP_NET_RAW") from None

    def check(self, spec: PacketSpec, config: Config) -> SourceState:
        return SourceState(f"{_index_of(spec)} {_capture_bytes(spec, config)}")

    def rule_files(self, jail: Jail) -> RuleFiles:
        contents = read_rule_files(jail.inspection.rule_files)
        joined = Descriptor.holding(*contents.values())
        return RuleFiles({name: len(content) for name, content in contents.items()}, joined)

    def start_dispatcher(self, jail: str) -> Descriptor:
        if earlier := self._dispatchers.pop(jail, None):
            earlier.end()
        self._dispatchers[jail] = started = DispatcherProcess()
        return Descriptor(started.socket.detach())

    def keep_only(self, specs: Iterable[PacketSpec]) -> None:
        """A dispatcher ends by itself, once the daemon has closed its socket."""
        self._dispatchers = {jail: it for jail, it in self._dispatchers.items() if it.is_running()}

    def open_alert_file(self, config: Config) -> Descriptor:
        if self.site.dry_run:
            raise IpsError("a dry run writes no alerts")
        return open_alert_file(config.alert_path)


def _capture_bytes(spec: PacketSpec, config: Config) -> int:
    return config.jails[spec.jail].inspection.capture_bytes


def _index_of(spec: PacketSpec) -> int:
    try:
        return socket.if_nametoindex(spec.interface)
    except OSError:
        return 0


KIND = PacketKind
