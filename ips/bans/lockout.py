"""What a ban by hand or a reload is refused for, so that a slip of the finger locks nobody out."""

from collections.abc import Collection

from ips.base.addresses import Network, format_network
from ips.firewall.lists.current import Lists, blocking
from ips.host.protected import covers, touching
from ips.model.jail import PortRange
from ips.model.protection import Protection

WIDEST_PREFIX = {4: 16, 6: 32}  # by IP version


def objections(
    named: Network,
    banned: Network,
    allowlist: Collection[Protection],
    ssh_clients: Collection[Network],
) -> list[str]:
    """`banned` is `named`, or the client that it belongs to."""
    found = []
    if protection := protection_of(named, allowlist):
        found.append(f"it is protected ({describe(protection, named)})")
    found += [
        f"it would cut off your own SSH session, from {format_network(client)}"
        for client in ssh_clients
        if covers(banned, client) and not protection_of(client, allowlist)
    ]
    widest = WIDEST_PREFIX[banned.version]
    if banned.prefixlen < widest:
        found.append(f"it is wider than a /{widest}")
    return found


def blocklisted(
    lists: Lists,
    spared: Collection[Network],
    allowlist: Collection[Protection],
    ssh_clients: Collection[Network],
    ssh_ports: Collection[int],
) -> list[str]:
    """Lists of bad addresses often hold the private networks too."""
    return [
        f"the blocklist {each.label} would cut off your own SSH session, from "
        + format_network(client)
        for client in ssh_clients
        if not protection_of(client, allowlist)
        for each in blocking(lists, client, spared)
        if not each.ports or _closes_any(each.ports, ssh_ports)
    ]


def _closes_any(closed: Collection[PortRange], tcp_ports: Collection[int]) -> bool:
    return any(each.holds("tcp", port) for each in closed for port in tcp_ports)


def exceptions(banned: Network, allowlist: Collection[Protection]) -> list[str]:
    """Who gets through in spite of the ban."""
    if protection := protection_of(banned, allowlist):
        return [
            f"{format_network(banned)} is protected ({describe(protection, banned)}), so this ban "
            "drops nothing here, and the next reload or restart lifts it"
        ]
    return [
        f"{format_network(entry.network)} is protected ({entry.reason}), and still gets through"
        for entry in touching(allowlist, banned)
    ]


def protection_of(network: Network, allowlist: Collection[Protection]) -> Protection | None:
    return next((entry for entry in allowlist if covers(entry.network, network)), None)


def describe(protection: Protection, network: Network) -> str:
    if protection.network == network:
        return protection.reason
    return f"{format_network(protection.network)}: {protection.reason}"
