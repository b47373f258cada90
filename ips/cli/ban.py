"""`ips ban`."""

import sys
from pathlib import Path

import click
from msgspec.structs import replace

from ips.base.terminal import printable
from ips.cli.arguments import REASON, ban_time, runtime_dir, with_stdin
from ips.cli.display import ban_length, print_json, tell
from ips.cli.options import config_option, json_option
from ips.protocol.client import call
from ips.protocol.commands import BanAnswer, BanRequest

_ADDRESSES_PER_REQUEST = 10_000


@click.command()
@config_option
@click.argument("addresses", metavar="ADDRESS...", nargs=-1)
@click.option("--for", "length", metavar="TIME", help="90s, 10m, 1h30m, 2d, 1w or forever.")
@click.option("--reason", type=REASON, default="", help="Shown by `why`.")
@click.option("--force", is_flag=True, help="Ban even what would be refused.")
@click.option("--dry-run", is_flag=True, help="Only show what would happen.")
@json_option
def command(
    config_path: Path | None,
    addresses: tuple[str, ...],
    length: str | None,
    reason: str,
    force: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Ban addresses or networks, in the jail "manual".

    The ban lasts for the config's default bantime, unless --for is given. An IPv6 address stands
    for its client, which is mostly its /64; write /128 for the address alone. With - as the
    address, or with none in a pipe, they are read from stdin.

    Protected addresses, your own SSH client and very wide networks are refused.
    """
    from ips.host.ssh_client import ssh_sessions

    named = with_stdin(addresses or (["-"] if sys.stdin and not sys.stdin.isatty() else []))
    if not named and not addresses:
        raise click.UsageError("name an address, or give some on stdin")
    request = BanRequest(named, reason=reason, force=force, dry_run=dry_run)
    request.ssh_clients = ssh_sessions()
    if length is not None:
        request.duration = ban_time(length)

    result = _ban(runtime_dir(config_path), request)
    if as_json:
        print_json(result)
        return
    for ban in result.bans:
        verb = "Would ban" if dry_run else "Banned"
        click.echo(f"{verb} {printable(ban.address)} {ban_length(ban.since, ban.expires)}")
    for note in result.notes:
        tell(note)


def _ban(folder: Path, request: BanRequest) -> BanAnswer:
    """A long list takes several requests. All are tried first, so that a refusal bans nobody."""
    addresses, size = request.addresses, _ADDRESSES_PER_REQUEST
    parts = [
        replace(request, addresses=addresses[at : at + size])
        for at in range(0, len(addresses), size)
    ]
    for part in parts[1:] if not request.dry_run else ():
        call(folder, replace(part, dry_run=True))
    whole = BanAnswer([], 0, [], request.dry_run)
    for part in parts:
        answer = call(folder, part)
        whole.bans += answer.bans
        whole.new += answer.new
        whole.notes += answer.notes
    return whole
