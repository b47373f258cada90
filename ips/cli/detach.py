"""`ips detach`."""

from pathlib import Path

import click

from ips.cli.shared.display import tell
from ips.cli.shared.options import config_option
from ips.terminal import printable


@click.command()
@config_option
def command(config_path: Path | None) -> None:
    """Remove the firewall, and so let everyone through.

    Takes the XDP program off every interface, and removes the pinned maps and the nftables table.
    Stop the daemon first. Stored bans return when it starts again; `ips unban --all` ends them.
    """
    from ips.config import load_locations
    from ips.daemon import offline

    removed = offline.detach(load_locations(config_path))
    for thing in removed:
        click.echo(f"Removed {printable(thing)}")
    if not removed:
        tell("Nothing was attached.")
