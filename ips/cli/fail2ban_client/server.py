"""The daemon, seen as a script sees a Fail2Ban server."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ips.base.addresses import Network, format_network, parse_network
from ips.base.errors import IpsError
from ips.cli.arguments import runtime_dir
from ips.cli.fail2ban_client.errors import no_such_jail
from ips.protocol.client import call, stream
from ips.protocol.commands import (
    BanRequest,
    ListBans,
    ListedBan,
    Reload,
    UnbanRequest,
    Why,
    networks,
)
from ips.protocol.request import Answer, Request
from ips.protocol.status import MAX_OFFENDERS, Jail, Status


class Server:
    """Raises NoDaemon at once if there is none, whatever the command would have been."""

    def __init__(self, config_path: Path | None) -> None:
        self._config_path, self._runtime_dir = config_path, runtime_dir(config_path)
        self._jails = self._call(Status()).jails
        self.remarks: list[str] = []  # for stderr

    def jail_names(self) -> list[str]:
        """Those in the config, and any other, such as `manual`, while it has bans."""
        return [name for name, jail in self._jails.items() if jail.maxretry or jail.banned]

    def jail(self, name: str) -> Jail:
        if name not in self._jails:
            raise no_such_jail(name, list(self._jails))
        return self._jails[name]

    def failing_clients(self, jail: str) -> int:
        """`tracked` also holds clients whose failures have aged out, so it is the last resort."""
        status = self._call(Status(jail, MAX_OFFENDERS))
        named = len(status.offenders)
        return named if named < MAX_OFFENDERS else status.jails[jail].tracked

    def bans(self, jail: str | None) -> Iterator[ListedBan]:
        return stream(self._runtime_dir, ListBans(jail))

    def banned(self, jail: str) -> list[str]:
        """Oldest first."""
        return [address for _, address in sorted((b.since, b.address) for b in self.bans(jail))]

    def jails_banning(self, address: str) -> list[str]:
        """By its own ban, not a wider network's. An IPv6 address is banned as its client."""
        try:
            network = parse_network(address)
        except ValueError:
            return []
        stands_for_client = network.version == 6 and network.num_addresses == 1
        found = {
            ban.jail
            for ban in self._call(Why(address)).bans
            if stands_for_client or ban.address == format_network(network)
        }
        return [name for name in self._jails if name in found]

    def ban(self, jail: str, addresses: Sequence[str]) -> int:
        """Returns how many were not banned there before."""
        from ips.host.ssh_client import ssh_sessions

        sessions = ssh_sessions()
        result = self._call(
            BanRequest([*addresses], jail=jail, keep_longer=True, ssh_clients=sessions)
        )
        self.remarks += result.notes
        return result.new

    def unban(self, jail: str | None, addresses: Sequence[str] | None) -> tuple[int, list[str]]:
        """None stands for every jail, or every address.

        Returns how many bans it lifted, and the addresses that had none.
        """
        result = self._call(UnbanRequest([*(addresses or ())], addresses is None, jail))
        absent = result.absent
        problems = set(result.problems) - {f"{address} is not banned" for address in absent}
        if not result.stored:
            raise IpsError("\n".join(sorted(problems)))
        self.remarks += result.notes + sorted(problems)
        return result.count, absent

    def allow(self, jail: str, addresses: Sequence[str]) -> None:
        """For every jail and for good, as `ips allow` does."""
        from ips.cli.allow import allow

        reason = f"fail2ban-client set {jail} addignoreip"
        self.remarks += allow(self._config_path, networks(addresses), reason=reason)[1]

    def take_back(self, addresses: Sequence[str]) -> None:
        from ips.cli.allow import take_back

        wanted = networks(addresses)
        removed, notes = take_back(self._config_path, wanted)
        self.remarks += notes
        if absent := set(wanted) - {each.network for each in removed}:
            names = ", ".join(sorted(map(format_network, absent)))
            raise IpsError(f"{names} was not added by a command; if `ignoreip` has it, edit that")

    def ignored(self, jail: str) -> list[str]:
        """By the config as it is on the disk, and by `ips allow`."""
        from ips.cli.allow import allowances
        from ips.languages.config import load_config

        found: list[Network] = []
        try:
            config = load_config(self._config_path)
            found += [*config.ignoreip, *config.jails.get(jail, config.defaults).ignoreip]
        except IpsError as error:
            self.remarks.append(f"warning: `ignoreip` is left out: {error}")
        found += [each.network for each in allowances(self._config_path)]
        return list(map(format_network, dict.fromkeys(found)))

    def reload(self) -> list[str]:
        """Returns the new config's jails."""
        from ips.host.ssh_client import ssh_sessions

        result = self._call(Reload(ssh_sessions()))
        self.remarks += [f"warning: {warning}" for warning in result.warnings]
        return result.jails

    def _call(self, request: Request[Answer]) -> Answer:
        return call(self._runtime_dir, request)
