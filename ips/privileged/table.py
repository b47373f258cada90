"""All that the daemon can make the root process do. docs/architecture.md explains each row.

A handler checks its request against `situations.configs`. It runs on a thread of its own, and
takes `situations.changing` if it must not overlap with a reload or with its part's other calls.
"""

from pathlib import Path

from ips.host.usage import own_usage
from ips.privileged.firewall import RootFirewall
from ips.privileged.lifecycle import Lifecycle, Newsboard
from ips.privileged.listeners import ControlListener, MetricsListener
from ips.privileged.lists import RootLists
from ips.privileged.outputs import OutputsPart
from ips.privileged.proxies import ProxiesPart
from ips.privileged.situations import Situations
from ips.privileged.sources import SourcesPart
from ips.protocol import firewall, outputs, sources
from ips.protocol import lifecycle as life
from ips.protocol.proxies import OpenProxyPort, SetBanFiles
from ips.protocol.requests import Row, Table


def build_table(
    situations: Situations,
    lifecycle: Lifecycle,
    news: Newsboard,
    control_folder: Path | None,
    dry_run: bool,
) -> Table:
    rows = [
        life.Begin.granted_by(lifecycle.begin),
        life.AwaitNews.granted_by(news.take),
        life.ReadSituation.granted_by(lifecycle.read_situation),
        life.ReadWarnings.granted_by(lambda _: situations.duties.warnings()),
        life.ReadUsage.granted_by(lambda _: own_usage()),
        life.ProtectBrokers.granted_by(situations.protect_brokers),
        life.ReadAllowances.granted_by(situations.follow_allowances),
        life.ReadConfig.granted_by(lifecycle.read_config),
        life.BeginReload.granted_by(situations.begin_reload),
        life.EndReload.granted_by(situations.end_reload),
        life.Ready.granted_by(lifecycle.ready),
        life.Alive.granted_by(lifecycle.alive),
        life.Failed.granted_by(lifecycle.failed),
        life.Restart.granted_by(lifecycle.restart),
    ]
    rows += _listener_rows(situations, news, control_folder, dry_run)
    rows += _source_rows(situations, dry_run)
    situations.parts.append(root_firewall := RootFirewall(situations, dry_run))
    rows += _firewall_rows(root_firewall)
    if not dry_run:
        rows += _output_rows(situations, root_firewall.lists) + _proxy_rows(situations)
    return Table(rows)


def _listener_rows(
    situations: Situations, news: Newsboard, control_folder: Path | None, dry_run: bool
) -> list[Row]:
    control = metrics = None
    if (endpoint := situations.now.config.metrics) and not dry_run:
        situations.parts.append(metrics := MetricsListener(endpoint, lambda: news.post("metrics")))
    if control_folder:
        control = ControlListener(control_folder, lambda: news.post("control"))
        situations.parts.append(control)
    return [
        life.OpenControl.granted_by(control.open if control else lambda _: None),
        life.OpenMetrics.granted_by(metrics.open if metrics else lambda _: None),
    ]


def _source_rows(situations: Situations, dry_run: bool) -> list[Row]:
    situations.parts.append(part := SourcesPart(situations, dry_run))
    return _only(
        part.access.rows(),
        *(sources.ListImplied, sources.FindPresence, sources.IsNamedByService),
        *(sources.OpenSource, sources.CheckSource, sources.ReadRuleFiles, sources.OpenAlertFile),
        *(sources.SearchLogs, sources.OpenLog, sources.WatchLog, sources.HasWriter),
        *(sources.FindDevice, sources.OpenJournal, sources.OpenJournalHistory),
        *(sources.SyslogReachesJournal, sources.StartDispatcher),
    )


def _firewall_rows(part: RootFirewall) -> list[Row]:
    return [
        firewall.OpenListFile.granted_by(part.lists.open_file),
        firewall.SetAllowlists.granted_by(part.set_allowlists),
        firewall.SetBlocklist.granted_by(part.set_blocklist),
        firewall.OpenFirewall.granted_by(part.open),
        firewall.KeepFirewall.granted_by(part.keep),
        firewall.ReadFirewallStatus.granted_by(part.status),
        firewall.IsStillBanned.granted_by(part.is_still_banned),
        firewall.DefineJail.granted_by(part.define_jail),
        firewall.ForgetJail.granted_by(part.forget_jail),
    ]


def _proxy_rows(situations: Situations) -> list[Row]:
    situations.parts.append(part := ProxiesPart(situations.now))
    return [OpenProxyPort.granted_by(part.open_port), SetBanFiles.granted_by(part.set_files)]


def _output_rows(situations: Situations, lists: RootLists) -> list[Row]:
    situations.parts.append(part := OutputsPart(situations, lists))
    return _only(part.grants.rows(), outputs.ReadNamedFile, outputs.RunCommand, outputs.EndCommand)


def _only(offered: list[Row], *granted: type) -> list[Row]:
    """Some packages pair requests with handlers themselves, for commands that need no daemon.
    The daemon still gets none that this file does not name."""
    handlers = dict(offered)
    return [(request, handlers[request]) for request in granted]
