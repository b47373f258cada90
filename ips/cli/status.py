"""`ips status`."""

import json
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

import click

from ips.cli.shared.arguments import complete_jails, runtime_dir
from ips.cli.shared.display import plural, print_json
from ips.cli.shared.options import config_option, json_option
from ips.cli.shared.status_view import StatusView
from ips.control.client import call_any
from ips.control.protocol import Message
from ips.errors import ConfigError, IpsError

_WATCH_INTERVAL_S = 1
_TOP_OFFENDERS = 10

_HOME, _CLEAR_LINE_END, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"


@click.command()
@config_option
@click.argument("jail", required=False, shell_complete=complete_jails)
@json_option
@click.option("--strict", is_flag=True, help="Fail if there are warnings.")
@click.option("--watch", is_flag=True, help="Refresh every second, with rates and top offenders.")
def command(
    config_path: Path | None, jail: str | None, as_json: bool, strict: bool, watch: bool
) -> None:
    """Show what the daemon is doing, or one jail."""
    if strict and watch:
        raise click.UsageError("--strict and --watch do not go together")
    folder = runtime_dir(config_path)

    def ask() -> Message:
        offenders = _TOP_OFFENDERS if watch or jail else 0
        return call_any(folder, "status", jail=jail, offenders=offenders)

    report = ask()
    if watch:
        _watch(ask, report, jail, as_json)
    elif as_json:
        print_json(report)
    else:
        click.echo("\n".join(StatusView(report).lines(jail)))
    if strict and report["warnings"]:
        raise IpsError(plural(len(report["warnings"]), "warning"))


def _watch(ask: Callable[[], Message], report: Message, jail: str | None, as_json: bool) -> None:
    """Until interrupted. It outlasts a restart of the daemon."""
    earlier = None
    if sys.stdout.isatty() and not as_json:
        click.clear()
    while True:
        if as_json:
            click.echo(json.dumps(report))
        else:
            _draw(StatusView(report, earlier).lines(jail))
        earlier, report = report, _next_report(ask, as_json)


def _next_report(ask: Callable[[], Message], as_json: bool) -> Message:
    while True:
        time.sleep(_WATCH_INTERVAL_S)
        try:
            return ask()
        except ConfigError:
            raise
        except IpsError as error:
            if as_json:
                click.echo(f"ips: {error}", err=True)
            else:
                _draw([str(error)])


def _draw(lines: list[str]) -> None:
    if not sys.stdout.isatty():
        click.echo("\n".join([*lines, ""]))
        return
    # Writing over the last frame, where clearing first would flicker.
    visible = lines[: shutil.get_terminal_size().lines - 1]
    frame = "".join(f"{line}{_CLEAR_LINE_END}\n" for line in visible)
    click.echo(_HOME + _WRAP_OFF + frame + _WRAP_ON + _CLEAR_BELOW, nl=False)
