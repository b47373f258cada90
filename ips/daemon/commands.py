"""What the daemon does for `ban`, `unban`, `list` and `why`. These block, on any thread."""

from collections.abc import Iterator

from ips.addresses import Network, format_network, parse_network
from ips.bans.model import NotStored
from ips.config.ports import format_ports
from ips.control.protocol import Message
from ips.control.request import Request
from ips.daemon import lockout
from ips.daemon.daemon import Daemon
from ips.daemon.unbanning import UnbanAnswer, banned_by, targets
from ips.daemon.wire import UnixClock
from ips.engine.ban_records import Ban
from ips.engine.bans import now_ns
from ips.engine.convert import to_ns
from ips.errors import ConfigError, IpsError
from ips.host.protected import covers, touching
from ips.terminal import printable

_EVERYONE = (parse_network("0.0.0.0/0"), parse_network("::/0"))
_MAX_EXCEPTIONS = 10
_MAX_HISTORY = 20


def ban(daemon: Daemon, request: Request) -> Message:
    """Bans all the addresses or, if one is refused, none."""
    defaults, allowlist = daemon.config.defaults, daemon.allowlist
    seconds = request.duration("duration") if "duration" in request else defaults.policy.bantime
    force, dry_run = request.flag("force"), request.flag("dry_run")
    ssh_clients = request.networks("ssh_clients")
    clients: dict[Network, None] = {}
    refusals, notes = [], []
    for text, named in zip(request.texts("addresses"), request.networks("addresses"), strict=True):
        client = named if "/" in text else lockout.client_of(named, defaults.ipv6_prefix)
        if not force and (objections := lockout.objections(named, client, allowlist, ssh_clients)):
            refusals.append(f"not banning {format_network(named)}: {', and '.join(objections)}")
        notes += lockout.exceptions(client, allowlist)[:_MAX_EXCEPTIONS]
        clients[client] = None
    if refusals:
        raise IpsError("\n".join([*refusals, "nothing was banned; --force overrides this"]))
    if not clients:
        raise ConfigError('"addresses" is empty')
    if not daemon.enforcement or not daemon.enforcement.firewall.status().interfaces:
        notes.append("the daemon is on no interface, so nothing is dropped")

    if dry_run:
        since_ns = now_ns()
        expires_ns = None if seconds is None else since_ns + to_ns(seconds)
        bans = [Ban(client, defaults.name, since_ns, expires_ns) for client in clients]
    else:
        bans = daemon.bans.ban(list(clients), seconds, force=force)
    return {"bans": list(map(UnixClock().ban, bans)), "notes": notes, "dry_run": dry_run}


def unban(daemon: Daemon, request: Request) -> Message:
    jail, answer = request.optional_text("jail"), UnbanAnswer()
    for target in targets(request):
        try:
            unbanned = daemon.bans.unban(target, jail)
        except NotStored as error:
            unbanned = error.result
            answer.result["problems"].append(str(error))
        for network in _EVERYONE if target is None else _with_clients(daemon, target):
            daemon.engine.forget(network, jail)
        causes = [] if target is None else _causes(daemon, target)
        answer.add(target, unbanned.count, unbanned.bans, causes)
    return answer.result


def listing(daemon: Daemon, request: Request) -> Iterator[list[Message]]:
    clock = UnixClock()
    for chunk in daemon.bans.listing(request.optional_text("jail")):
        yield [clock.row(row) for row in chunk.rows()]


def why(daemon: Daemon, request: Request) -> Message:
    network, clock = request.network("address"), UnixClock()
    policies = daemon.bans.table.policies()
    bans, history = [], []
    for entry in daemon.bans.history(network, _MAX_HISTORY):
        told = clock.ban(entry.ban)
        told |= {"failures": entry.failures, "lines": list(map(printable, entry.evidence))}
        if entry.ended is None:
            bans.append(told | {"ports": list(map(format_ports, policies[entry.ban.jail].ports))})
        else:
            ending = entry.ended.name.lower()
            history.append(told | {"ended": clock.unix(entry.ended_ns), "ending": ending})
    return {
        "address": format_network(network),
        "protected": [
            {"network": format_network(entry.network), "reason": entry.reason}
            for entry in touching(daemon.allowlist, network)
            if covers(entry.network, network)
        ],
        "ignored_by": [
            jail.name
            for jail in daemon.config.jails.values()
            if any(covers(ignored, network) for ignored in jail.ignoreip)
        ],
        "bans": bans,
        "blocklists": _blocklists(daemon, network),
        "history": history,
    }


def _with_clients(daemon: Daemon, network: Network) -> set[Network]:
    prefixes = {jail.ipv6_prefix for jail in daemon.config.jails.values()}
    return {network, *(lockout.client_of(network, prefix) for prefix in prefixes)}


def _blocklists(daemon: Daemon, network: Network) -> list[str]:
    if not daemon.enforcement:
        return []
    return [str(path) for path in daemon.enforcement.blocklists.content.files_listing(network)]


def _causes(daemon: Daemon, network: Network) -> list[str]:
    if lockout.protection_of(network, daemon.allowlist):
        return []
    listed = [f"on the blocklist {path}" for path in _blocklists(daemon, network)]
    return [*map(banned_by, daemon.bans.covering(network)), *listed]
