"""Whether a daemon runs, and what it warns of."""

from collections.abc import Iterator
from contextlib import suppress

from ips.base.errors import IpsError
from ips.cli.doctor.finding import Finding, ok, problem, warning
from ips.cli.doctor.sources import is_about_a_source
from ips.cli.doctor.subject import Subject
from ips.firewall.offline import list_bans
from ips.firewall.pin_record import pin_dir_in_use
from ips.protocol.client import NoDaemon

_LOG = "`journalctl -u ips` has its log."


def check_daemon(subject: Subject) -> Iterator[Finding]:
    status = subject.status
    if isinstance(subject.status_error, NoDaemon):
        yield problem(
            f"it is not running, so nobody new is banned{_leftovers(subject)}",
            f"Run `systemctl start ips`, or `ips run`. {_LOG}",
        )
    elif status is None:
        yield problem(str(subject.status_error), f"As root, see `systemctl status ips`. {_LOG}")
    elif status.dry_run:
        yield problem("only a dry run answers, which drops nothing", "Start it without --dry-run.")
    else:
        yield ok(f"version {status.version} runs as pid {status.pid}")
    for text in status.warnings if status else ():
        if text.startswith("gpu of jail "):
            yield warning(text, "No packet is skipped. Mend the driver, or set `gpu: never`.")
        elif not is_about_a_source(text):
            yield problem(text, f"The daemon warns of this until its cause ends. {_LOG}")


def _leftovers(subject: Subject) -> str:
    with suppress(IpsError):
        if any(list_bans(pin_dir_in_use(subject.locations))):
            return "; earlier bans stay in force until they expire (`ips list`)"
    return ""
