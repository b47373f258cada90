"""The `ips` command.

A command is `command` in a module of this package, and is imported only when it is called, so that
none pays for another's libraries.
"""

import gc
import importlib
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

import click

from ips.base.errors import IpsError, describe
from ips.base.terminal import printable
from ips.cli.options import inherited_config_option

_ALIAS = "fail2ban-client"
_COMMANDS = (
    "action",
    "allow",
    "ban",
    "check",
    "completion",
    "detach",
    "doctor",
    _ALIAS,
    "history",
    "import-fail2ban",
    "install-units",
    "jails",
    "list",
    "monitor",
    "reload",
    "report",
    "ring",
    "run",
    "scan",
    "setup",
    "status",
    "unban",
    "why",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        command.name = cmd_name
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not args[0].startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            close = get_close_matches(args[0], names, n=1)
            hint = f' (did you mean "{close[0]}"?)' if close else ""
            ctx.fail(f'no command "{printable(args[0])}"{hint}')
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        # Caught here, since click would print "Aborted!" and exit 1, which means "refused".
        try:
            result = super().invoke(ctx)
            if sys.stdout:
                sys.stdout.flush()
        except KeyboardInterrupt:
            _die_of(signal.SIGINT)
        except BrokenPipeError:
            _die_of(signal.SIGPIPE)
        return result


@click.group("ips", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@inherited_config_option
@click.version_option(package_name="fips-ips", message="fips-ips %(version)s")
def group() -> None:
    """Bans clients that fail too often, and has the network driver drop them.

    Exit status: 0 done, 1 failed or refused, 2 wrong usage or config.
    """


def _die_of(number: signal.Signals) -> NoReturn:
    """Ends as a C program would: silently, and so that the calling shell sees the signal."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)  # a container's first process ignores its own signals


def _fail(message: str, status: int) -> NoReturn:
    click.echo("ips: " + "\n".join(map(printable, message.split("\n"))), err=True)
    sys.exit(status)


def main() -> None:
    arguments = sys.argv[1:]
    if Path(sys.argv[0]).name == _ALIAS:
        arguments.insert(0, _ALIAS)
    try:
        group.main(arguments, prog_name="ips")
    except KeyboardInterrupt:
        _die_of(signal.SIGINT)
    except IpsError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(describe(error), 1)
    finally:
        gc.freeze()  # Python's last search for garbage would take a seventh of `ips status`'s time
