"""The daemon's view of the firewall, which lives in the root process."""

from collections.abc import Collection, Iterable

from ips.base.addresses import Network
from ips.base.errors import IpsError
from ips.engine.firewall import KernelBans, KernelJail
from ips.engine.firewall.ranges import Ranges
from ips.engine.firewall.writers import MapWriter, RelayWriter
from ips.engine.firewall.xdp import clock_offset_ns
from ips.engine.regulars import Regulars
from ips.model.firewall import FirewallStatus
from ips.model.jail import PortRange
from ips.protocol import firewall as requests
from ips.protocol.descriptor import Descriptor
from ips.protocol.requests import Root


def send_allowlists(root: Root, ranges: Ranges) -> None:
    root.ask(requests.SetAllowlists(*_as_file(ranges)))


def send_blocklist(root: Root, ranges: Ranges, ports: tuple[PortRange, ...] = ()) -> None:
    root.ask(requests.SetBlocklist(*_as_file(ranges), ports))


def _as_file(ranges: Ranges) -> tuple[Descriptor, int]:
    return Descriptor.holding(ranges.packed[4], ranges.packed[6]), len(ranges.packed[4])


class RemoteFirewall:
    """It is also what the ban table writes to."""

    def __init__(self, root: Root) -> None:
        self._root = root
        opened = root.ask(requests.OpenFirewall())
        self.backend, self.reason = opened.status.backend, opened.status.reason
        self._adopted, self._adopted_jails = opened.adopted, opened.adopted_jails
        descriptors = [each.fileno() for each in opened.writers]
        self._writer = (
            MapWriter(descriptors, opened.status.max_bans, opened.used_records)
            if self.backend == "xdp"
            else RelayWriter(descriptors[0])
        )
        self.handle = self._writer.handle
        shields = [each.shield for each in opened.status.shields]
        table = opened.regulars
        self.regulars = Regulars(table.fileno(), shields, clock_offset_ns()) if table else None

    def take_adopted(self) -> KernelBans:
        """The bans that were in force already. Ask once."""
        bans = KernelBans()
        bans.jails = {number: KernelJail(*jail) for number, jail in self._adopted_jails.items()}
        with open(self._adopted.detach(), "rb") as file:
            file.seek(0)
            bans.read_from(file)
        return bans

    def keep(self) -> None:
        self._root.ask(requests.KeepFirewall())

    def status(self) -> FirewallStatus:
        return self._root.ask(requests.ReadFirewallStatus())

    def failure(self) -> IpsError | None:
        """If there is one, the daemon must end: it can neither ban, nor know what is banned."""
        cause = self._writer.failure() if isinstance(self._writer, RelayWriter) else None
        return IpsError(f"the root process no longer writes bans: {cause}") if cause else None

    def define_jail(self, id: int, name: str, ports: Iterable[PortRange]) -> None:
        slot = self._root.ask(requests.DefineJail(id, name, tuple(ports)))
        if isinstance(self._writer, MapWriter):
            self._writer.map_jail(id, slot)

    def forget_jail(self, id: int) -> None:
        if isinstance(self._writer, MapWriter):
            self._writer.unmap_jail(id)
        self._root.ask(requests.ForgetJail(id))

    def set_allowlist(self, networks: Collection[Network]) -> None:
        """The root process has set the kernel's already."""
