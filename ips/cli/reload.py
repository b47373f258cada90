"""`ips reload`."""

from pathlib import Path

import click

from ips.cli.arguments import runtime_dir
from ips.cli.display import plural, tell
from ips.cli.options import config_option
from ips.protocol.client import call_any
from ips.protocol.commands import Reload


@click.command()
@config_option
def command(config_path: Path | None) -> None:
    """Have the daemon read its config again.

    All or nothing: if the config is bad, the old one stays in force. No record, count or ban is
    lost either way.
    """
    from ips.host.ssh_client import ssh_sessions

    sessions = ssh_sessions()
    result = call_any(runtime_dir(config_path), Reload(sessions))
    click.echo(f"Reloaded: {plural(len(result.jails), 'jail')}")
    for warning in result.warnings:
        tell(f"warning: {warning}")
