"""`ips scan`: what jails would make of log files."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ips.base.errors import ConfigError
from ips.cli.options import config_option, json_option
from ips.model.jail import GPU_MODES

if TYPE_CHECKING:
    from ips.model.config import Config
    from ips.model.jail import Jail


def _readable_config(path: Path | None) -> "Config":
    """A built-in jail needs no config, so one that only root may read does not stop a user."""
    from ips.languages.config import load_config
    from ips.languages.config.files import DEFAULT_PATH
    from ips.model.config import Config

    if path is None:
        try:
            DEFAULT_PATH.open("rb").close()
        except PermissionError:
            click.echo(f"warning: you may not read {DEFAULT_PATH}, so it is not used", err=True)
            return Config()
        except OSError:
            pass  # there is none, or loading gives the reason
    return load_config(path)


def _find_jail(config: "Config", name: str) -> "Jail":
    from ips.languages.config import builtin_jail

    return config.jails.get(name) or builtin_jail(name)


def _fail2ban_jails(folder: Path, filters: Sequence[str], names: Sequence[str]) -> list["Jail"]:
    from ips.languages.fail2ban.scanning import jails_to_scan

    jails, notes = jails_to_scan(folder, filters, names)
    for note in notes:
        click.echo(f"warning: {note}", err=True)
    return jails


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--jail",
    "jail_names",
    multiple=True,
    metavar="NAME",
    help="A jail of the config, or a built-in one. May be repeated.",
)
@click.option(
    "--fail2ban",
    "fail2ban_folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Fail2Ban's config folder, such as /etc/fail2ban. --filter and --jail name what is there.",
)
@click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="NAME",
    help="A Fail2Ban filter, with any options: 'sshd[mode=ddos]'. May be repeated.",
)
@click.option(
    "--pcap",
    "captures",
    multiple=True,
    metavar="FILE",
    help="Inspect the packets of a pcap or pcapng file, in place of logs. May be repeated.",
)
@click.option(
    "--rules",
    "rule_files",
    multiple=True,
    metavar="FILE",
    help="Snort 2 rules for --pcap. May be repeated.",
)
@click.option(
    "--var",
    "variables",
    multiple=True,
    metavar="NAME=VALUE",
    help="A variable of the rules, such as HOME_NET=192.0.2.0/24. May be repeated.",
)
@click.option(
    "--alerts",
    "alerts_path",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write the alerts of --pcap to this file, as EVE JSON Lines; - is standard output.",
)
@click.option(
    "--gpu",
    type=click.Choice(GPU_MODES),
    help="Search the packets of --pcap on an OpenCL device. By default, as the jail says.",
)
@click.option("--events", is_flag=True, help="Print each failure and ban, as JSON Lines.")
@click.option("--explain", is_flag=True, help="Tell which pattern each line matches, or why none.")
@click.option("--hits", is_flag=True, help="Also count the lines that each pattern takes.")
@click.option("--missed", is_flag=True, help="Print the lines that no pattern takes.")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=50,
    show_default=True,
    metavar="N",
    help="List this many offenders; 0 lists all.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Threads to match logs with; --pcap uses one. The result is the same for any number.",
)
@json_option
@config_option
def command(
    files: tuple[str, ...],
    jail_names: tuple[str, ...],
    fail2ban_folder: Path | None,
    filters: tuple[str, ...],
    captures: tuple[str, ...],
    rule_files: tuple[str, ...],
    variables: tuple[str, ...],
    alerts_path: Path | None,
    gpu: str | None,
    events: bool,
    explain: bool,
    hits: bool,
    missed: bool,
    top: int,
    workers: int | None,
    as_json: bool,
    config_path: Path | None,
) -> None:
    """Show whom a jail would ban for these logs or packets. Changes nothing, and needs no root.

    With no FILE, it reads the jail's own sources. A FILE may be compressed with gzip, bzip2 or xz;
    - is standard input. With --explain, a log line in quotes may stand in its place.
    """
    from ips.cli.scan import explaining, own_sources, report, running
    from ips.engine.clients import set_host_networks
    from ips.engine.scan import Scan
    from ips.host.interfaces import own_addresses
    from ips.host.sandbox.named_files import without_root

    set_host_networks(own_addresses())
    if events + explain + missed + as_json > 1:
        raise ConfigError("choose one of --events, --explain, --missed and --json")
    if hits and (events or explain or missed):
        raise ConfigError("--hits goes with the table, or with --json")
    if captures:
        from ips.cli.scan.packets import jail_to_scan, scan_captures

        if files or explain:
            raise ConfigError("--pcap goes with neither log files nor --explain")
        if hits or missed or filters or fail2ban_folder:
            raise ConfigError("--hits, --missed, --filter and --fail2ban are for logs, not --pcap")
        config = _readable_config(config_path)
        named = [_find_jail(config, name) for name in dict.fromkeys(jail_names)]
        jail = jail_to_scan(config, named, rule_files, variables, gpu)
        form = "events" if events else "json" if as_json else "text"
        scan_captures(jail, config, captures, alerts_path, form, top)
        return
    if rule_files or variables or alerts_path or gpu:
        raise ConfigError("--rules, --var, --alerts and --gpu need a capture: add --pcap FILE")
    if fail2ban_folder and not (jail_names or filters):
        raise ConfigError("name one of Fail2Ban's filters with --filter, or a jail with --jail")
    if filters and not fail2ban_folder:
        raise ConfigError("--filter needs Fail2Ban's config folder: add --fail2ban /etc/fail2ban")
    if not jail_names and not filters:
        raise ConfigError("name a jail with --jail; `ips jails` lists the built-in ones")
    if not files and (explain or fail2ban_folder):
        raise ConfigError("name a log file, or - for standard input")
    config = _readable_config(config_path)
    if fail2ban_folder:
        jails = _fail2ban_jails(fail2ban_folder, filters, jail_names)
    else:
        jails = [_find_jail(config, name) for name in dict.fromkeys(jail_names)]
    for jail in jails:
        if jail.inspection and not jail.filter.rules:
            raise ConfigError(f'jail "{jail.name}" inspects packets: give it --pcap FILE')
    if explain:
        for text in explaining.explain_arguments(jails, files):
            click.echo(text)
        return

    geo = None if events or missed or as_json else report.open_geo(config.geo)
    names = running.oldest_first(files)
    histories = [] if files else own_sources.histories_to_scan(jails, config)
    output = (
        running.missed_lines() if missed else nullcontext(sys.stdout.fileno() if events else -1)
    )
    confinement = without_root(names) if files else own_sources.confined_to(histories)
    with output as fd, confinement as opener:
        scan = Scan(
            jails,
            workers=workers or min(4, len(os.sched_getaffinity(0))),
            ignoreip=config.ignoreip,
            events_fd=fd,
            writes_missed=missed,
            tracker_bytes=config.tracker_bytes,
        )
        if files:
            running.scan_logs(scan, names, opener, writes_events=events)
        else:
            history = own_sources.with_failures(jails, histories, opener)
            own_sources.announce(history)
            own_sources.scan_history(scan, history, opener, writes_events=events)
    if as_json:
        more = {"patterns": report.json_hits(scan)} if hits else {}
        click.echo(json.dumps({**report.json_report(scan), **more}))
    elif not events and not missed:
        hit_lines = report.hit_lines(scan) if hits else ()
        click.echo("\n".join([*hit_lines, *report.text_report(scan, top, geo)]))
    for warning in report.warnings(scan.totals()):
        click.echo(f"warning: {warning}", err=True)
