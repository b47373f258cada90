"""Every counter of the daemon at one moment: what `status --json` prints, and the metrics are made
of. Its cost does not depend on the number of bans."""

import time
from functools import cache

from msgspec.structs import replace

from ips.bans.model import MANUAL_JAIL, BanStats, JailBans
from ips.bans.unix_clock import UnixClock
from ips.base.addresses import format_network
from ips.base.errors import ConfigError
from ips.daemon.daemon import Daemon
from ips.daemon.shield import shield_report
from ips.firewall.lists.current import CurrentList
from ips.languages.config.ports import format_ports
from ips.model.firewall import FirewallStatus
from ips.protocol import status
from ips.protocol.status import Report


def build_report(daemon: Daemon, lost_log_lines: int) -> Report:
    ban_stats = daemon.bans.stats()
    table, store = ban_stats.table, ban_stats.store
    *buckets, (_, latency_count) = table.latency_buckets
    kernel = daemon.firewall.status() if daemon.firewall else None
    interfaces, firewall = _firewall(daemon, kernel)
    return Report(
        version=_version(),
        pid=daemon.pid,
        time=round(time.time(), 3),
        uptime=round(time.monotonic() - daemon.started_s, 3),
        dry_run=daemon.dry_run,
        config_files=[str(path) for path in daemon.config.files],
        workers=daemon.config.workers,
        interfaces=interfaces,
        firewall=firewall,
        bans=status.Bans(table.banned, table.capacity, table.no_room, table.write_errors),
        ban_latency=status.Latency(buckets, latency_count, table.latency_sum_seconds),
        jails=_jails(daemon, ban_stats),
        sources={
            name: status.Source(each.lines, each.lost, each.backlog_bytes)
            for name, each in daemon.sources.stats().items()
        },
        inspection=daemon.sources.inspection_counts(),
        gpus=daemon.sources.gpus(),
        actions={
            name: status.Action(each.done, each.failed, each.dropped, each.queued, each.last_error)
            for name, each in daemon.outputs.action_stats().items()
        },
        store=status.Store(store.written, store.errors, store.backlog),
        shed=status.Shed(
            table.events_shed, table.evidence_shed + store.evidence_shed, lost_log_lines
        ),
        fleet=fleet.status() if (fleet := daemon.outputs.fleet) else None,
        shield=shield_report(daemon.engine.regulars, kernel),
        lists=list(map(_list, daemon.lists.current)),
        allowances=len(daemon.situation.allowances),
        offenders=[],
        warnings=daemon.warnings(),
    )


def answer_status(daemon: Daemon, report: Report, request: status.Status) -> Report:
    if request.jail is not None:
        report = _narrowed(report, request.jail)
    if request.offenders:  # only on request, since it walks the trackers
        report.offenders = [
            status.Offender(format_network(found.client), found.jail, found.failures)
            for found in daemon.engine.top_offenders(request.offenders, request.jail)
        ]
    return report


def _narrowed(report: Report, name: str) -> Report:
    if not (jail := report.jails.get(name)):
        raise ConfigError(f'no jail "{name:.80}"; the daemon has {", ".join(report.jails)}')
    sources = {key: stats for key, stats in report.sources.items() if key in jail.sources}
    inspection = {key: counts for key, counts in report.inspection.items() if key in sources}
    gpus = {key: gpu for key, gpu in report.gpus.items() if key in sources}
    return replace(report, jails={name: jail}, sources=sources, inspection=inspection, gpus=gpus)


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("fips-ips")


def _firewall(daemon: Daemon, now: FirewallStatus | None) -> tuple[dict[str, str], status.Firewall]:
    blocklists = (each for each in daemon.lists.current if each.settings.role == "blocklist")
    return dict(now.interfaces) if now else {}, status.Firewall(
        backend=now.backend if now else None,
        reason=now.reason if now else None,
        packets_dropped=now.packets_dropped if now else 0,
        blocklist_packets_dropped=now.blocklist_packets_dropped if now else 0,
        bytes_dropped=now.bytes_dropped if now else 0,
        memory_bytes=now.memory_bytes if now else None,
        blocklist_entries=sum(each.listed.entries for each in blocklists) if now else 0,
    )


def _list(current: CurrentList) -> status.AddressList:
    settings, age_s = current.settings, current.age_s()
    return status.AddressList(
        role=settings.role,
        name=settings.name,
        entries=current.listed.entries,
        age=None if age_s is None else round(age_s, 3),
        stale=current.is_stale(),
        failing=current.problem is not None,
    )


def _jails(daemon: Daemon, ban_stats: BanStats) -> dict[str, status.Jail]:
    """The configured ones, `manual`, and those that are gone but still have bans."""
    configured, counters, clock = daemon.config.jails, daemon.engine.jail_stats(), UnixClock()
    left_over = [name for name, bans in ban_stats.table.jails.items() if bans.banned]
    jails = {}
    for name in dict.fromkeys([*configured, MANUAL_JAIL, *left_over]):
        jail, stats = configured.get(name), counters.get(name)
        bans = ban_stats.table.jails.get(name, JailBans(0, 0))
        last_ns = stats.last_failure_ns if stats else None
        jails[name] = status.Jail(
            banned=bans.banned,
            bans=bans.total,
            no_room=bans.no_room,
            bans_evicted=bans.evicted,
            failures=stats.failures if stats else 0,
            ignored=stats.ignored if stats else 0,
            stale=stats.stale if stats else 0,
            last_failure=None if last_ns is None else clock.unix(last_ns),
            tracked=stats.clients if stats else 0,
            tracker_capacity=stats.capacity if stats else 0,
            evictions=stats.evictions if stats else 0,
            ineffective_bans=daemon.ban_proof.ineffective_bans(name),
            maxretry=jail.maxretry if jail else None,
            findtime=jail.findtime if jail else None,
            bantime=jail.policy.bantime if jail else None,
            ports=[format_ports(ports) for ports in jail.policy.ports] if jail else [],
            sources=daemon.sources.source_names(name) if jail else [],
            uptime=round(daemon.sources.jail_uptime(name), 3) if jail else None,
        )
    return jails
