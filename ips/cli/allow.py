"""`ips allow`."""

import time
from collections.abc import Sequence
from pathlib import Path

import click

from ips.base.addresses import Network, format_network, parse_network
from ips.base.errors import ConfigError, IpsError
from ips.cli.arguments import REASON, ban_time, with_stdin
from ips.cli.display import ban_length, local_time, plural, print_json, table, tell
from ips.cli.options import config_option, json_option
from ips.host.allowances import changing_allowances, read_allowances
from ips.languages.config import load_config, load_locations
from ips.model.config import Locations
from ips.model.lists import Allowance
from ips.protocol.client import NoDaemon, call
from ips.protocol.commands import FollowAllowances

_LONGEST_SECONDS = 2**32
_WIDEST_PREFIX = {4: 8, 6: 24}  # by IP version


@click.command()
@config_option
@click.argument("addresses", metavar="ADDRESS...", nargs=-1)
@click.option("--for", "length", metavar="TIME", help="90s, 10m, 2d, 1w. Without it: for good.")
@click.option("--reason", type=REASON, default="", help="Shown by `why` and by --list.")
@click.option("--fleet", is_flag=True, help="Offer it to the other hosts of the fleet too.")
@click.option("--force", is_flag=True, help="Allow even a very wide network.")
@click.option("--remove", is_flag=True, help="Take it back.")
@click.option("--list", "only_list", is_flag=True, help="Show what is allowed.")
@json_option
def command(
    config_path: Path | None,
    addresses: tuple[str, ...],
    length: str | None,
    reason: str,
    fleet: bool,
    force: bool,
    remove: bool,
    only_list: bool,
    as_json: bool,
) -> None:
    """Protect addresses or networks, and lift the bans that they cover.

    It beats every ban and blocklist, lasts through reboots, and works without the daemon. An IPv6
    address stands for itself alone. With - as the address, they are read from stdin.
    """
    grants = length is not None or reason or fleet or force
    if only_list == bool(addresses) or (only_list and remove):
        raise click.UsageError("name an address, or give --list")
    if grants and (only_list or remove):
        raise click.UsageError("--for, --reason, --fleet and --force are only for allowing")
    if only_list:
        _show(allowances(config_path), as_json)
        return
    networks = list(dict.fromkeys(map(parse_network, with_stdin(addresses))))
    if remove:
        changed, notes = take_back(config_path, networks)
    else:
        seconds = None if length is None else ban_time(length)
        changed, notes = allow(config_path, networks, seconds, reason, fleet=fleet, force=force)
    if as_json:
        print_json(list(map(_as_json, changed)))
    for each in () if as_json else changed:
        length = ban_length(each.since, each.expires).replace("forever", "for good")
        name = format_network(each.network)
        click.echo(f"No longer allowed: {name}" if remove else f"Allowed {name} {length}")
    for note in notes:
        tell(note)
    if absent := set(networks) - {each.network for each in changed}:
        names = ", ".join(sorted(map(format_network, absent)))
        raise IpsError(f"`ips allow` has no entry for {names}; `ips why` shows what protects it")


def allowances(config_path: Path | None) -> list[Allowance]:
    return read_allowances(load_locations(config_path).allowed_file)


def allow(
    config_path: Path | None,
    networks: Sequence[Network],
    seconds: float | None = None,
    reason: str = "",
    *,
    fleet: bool = False,
    force: bool = False,
) -> tuple[list[Allowance], list[str]]:
    """Also returns notes for the operator. A new grant takes the place of the network's last."""
    for each in networks:
        if each.prefixlen < (widest := _WIDEST_PREFIX[each.version]) and not force:
            raise IpsError(
                f"not allowing {each}: it is wider than a /{widest}; `--force` overrides this"
            )
    if fleet and not load_config(config_path).shares_allowances:
        raise ConfigError("--fleet needs `allowlists: [fleet]` in the config of each host")
    now = round(time.time(), 3)
    expires = None if seconds is None else now + min(seconds, _LONGEST_SECONDS)
    granted = [Allowance(each, now, expires, reason, fleet) for each in networks]
    locations = load_locations(config_path)
    with changing_allowances(locations.allowed_file) as stored:
        stored.update((each.network, each) for each in granted)
    return granted, _put_in_force(config_path, locations, networks)


def take_back(
    config_path: Path | None, networks: Sequence[Network]
) -> tuple[list[Allowance], list[str]]:
    locations = load_locations(config_path)
    with changing_allowances(locations.allowed_file) as stored:
        removed = [stored.pop(each) for each in networks if each in stored]
    return removed, _put_in_force(config_path, locations, ()) if removed else []


def _put_in_force(
    config_path: Path | None, locations: Locations, added: Sequence[Network]
) -> list[str]:
    try:
        lifted = call(locations.runtime_dir, FollowAllowances()).lifted
        notes: list[str] = []
    except NoDaemon:
        from ips.cli.offline import Offline, in_place_of_daemon

        with in_place_of_daemon(locations):
            lifted, notes = Offline(config_path, locations).follow_allowances(added)
    except IpsError as error:
        raise IpsError(f"it is stored, but the daemon has not confirmed it: {error}") from None
    return [f"Lifted {plural(lifted, 'ban')}"] * bool(lifted) + notes


def _as_json(allowance: Allowance) -> dict[str, object]:
    return {
        "address": format_network(allowance.network),
        "since": allowance.since,
        "expires": allowance.expires,
        "reason": allowance.reason,
        **({"fleet": True} if allowance.fleet else {}),
    }


def _show(found: list[Allowance], as_json: bool) -> None:
    rows = [
        (
            format_network(each.network) + " (fleet)" * each.fleet,
            local_time(each.since),
            local_time(each.expires) if each.expires else "never",
            each.reason,
        )
        for each in found
    ]
    if as_json:
        print_json(list(map(_as_json, found)))
    elif rows:
        click.echo("\n".join(table(("ADDRESS", "SINCE", "EXPIRES", "REASON"), rows, range(4))))
    else:
        tell("`ips allow` protects nobody")
