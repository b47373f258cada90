"""`ips status` for people, from the same report that --json prints."""

import textwrap
from collections.abc import Callable, Sequence

import click
from msgspec.structs import asdict

from ips.base.terminal import printable
from ips.base.units import format_duration
from ips.cli.display import banned_traffic, facts, plural, rough_duration, rough_size, table
from ips.cli.status.fitting import fitted, spaced
from ips.protocol.status import Fleet, Jail, Report

_MODES = {"native": "XDP, native", "generic": "XDP, generic", "tc": "TC ingress"}
_SOURCE_COLUMNS = 48
_LEAST_NAME_COLUMNS = 16
_INSPECTION_LOSSES = (
    *("flow_evictions", "buffer_evictions", "datagram_evictions"),
    *("gaps", "match_limits", "alerts_lost"),
)


class StatusView:
    """Given an earlier report, it shows rates too."""

    def __init__(self, report: Report, earlier: Report | None = None) -> None:
        self.report = report
        self._earlier = earlier if earlier and earlier.pid == report.pid else None

    def lines(self, jail: str | None) -> list[str]:
        return spaced(self._sections(jail, None))

    def lines_within(self, jail: str | None, columns: int, rows: int) -> list[str]:
        """Every table shows. The busiest rows come first, since the last may be left out."""
        sections = self._sections(jail, columns)
        summary, warnings = 0, len(sections) - 1
        return fitted(sections, rows, favoured=(summary, warnings))

    def _sections(self, jail: str | None, columns: int | None) -> list[list[str]]:
        sections = [self._jail(jail)] if jail else [self._summary(), self._jails(columns)]
        sections += [self._shield(), self._sources(columns), self._inspection(), self._gpus()]
        return [*sections, self._actions(), self._offenders(), self._warnings(columns)]

    def _with_rate(self, read: Callable[[Report], int]) -> str:
        total = read(self.report)
        if not self._earlier:
            return f"{total:,}"
        try:
            before = read(self._earlier)
        except KeyError:  # added by a reload
            before = 0
        elapsed = self.report.uptime - self._earlier.uptime
        return f"{total:,} ({max(0, total - before) / max(elapsed, 1e-3):,.0f}/s)"

    def _jail_rate(self, name: str, read: Callable[[Jail], int]) -> str:
        return self._with_rate(lambda report: read(report.jails[name]))

    def _source_rate(self, name: str) -> str:
        return self._with_rate(lambda report: report.sources[name].lines)

    def _inspection_rate(self, name: str, counter: str) -> str:
        return self._with_rate(lambda report: report.inspection[name].get(counter, 0))

    def _summary(self) -> list[str]:
        report, firewall, bans = self.report, self.report.firewall, self.report.bans
        title = (
            f"fips-ips {report.version}, running for {rough_duration(report.uptime)} "
            f"(pid {report.pid}, {plural(report.workers, 'worker')})"
        )
        fill = f"{bans.active:,} of {bans.capacity:,}"
        fill += f" ({bans.active / bans.capacity:.0%} full)"
        if firewall.memory_bytes is not None:
            fill += f"; kernel maps take {rough_size(firewall.memory_bytes)}"
        attached = ", ".join(
            f"{name} ({_MODES.get(mode, mode)})" for name, mode in report.interfaces.items()
        )
        dropped = self._with_rate(lambda report: report.firewall.packets_dropped)
        rows = [("Interfaces", attached or "none: nothing is dropped"), ("Bans", fill)]
        if firewall.backend:
            rows.insert(1, ("Firewall", f"{firewall.backend} ({firewall.reason})"))
        for each in report.lists:
            age = "never read" if each.age is None else f"{rough_duration(each.age)} old"
            size = f"{each.entries:,} {'entry' if each.entries == 1 else 'entries'}"
            trouble = " (failing)" * each.failing + " (stale)" * each.stale
            rows.append((each.role.title(), f"{each.name}: {size}, {age}{trouble}"))
        if report.allowances:
            rows.append(("Allowed", f"{report.allowances:,}, by `ips allow`"))
        noun = "packet" if dropped == "1" else "packets"
        rows.append(("Dropped", f"{dropped} {noun}, {rough_size(firewall.bytes_dropped)}"))
        if shield := report.shield:
            rows.append(("Regulars", f"{shield.regulars:,} of {shield.capacity:,}"))
        if report.dry_run:
            rows[0] = ("Dry run", "bans are decided and logged, and nothing is dropped")
        if sandbox := report.sandbox:
            walls = ["seccomp"] * sandbox.seccomp + ["Landlock"] * bool(sandbox.landlock_abi)
            gaps = "; it has gaps: see `ips doctor`" if sandbox.gaps else ""
            rows.append(("Sandbox", ", ".join([f"user {sandbox.user}", *walls]) + gaps))
        if fleet := report.fleet:
            rows += _fleet(fleet)
        if shed := _by_reason(asdict(report.shed)):
            rows.append(("Shed", shed))
        return [click.style(printable(title), bold=True), *facts(rows)]

    def _jails(self, columns: int | None) -> list[str]:
        jails = list(self.report.jails.items())
        if columns:
            jails.sort(key=lambda item: (-item[1].banned, -item[1].failures))
        rows = [
            (
                name,
                f"{jail.banned:,}",
                self._jail_rate(name, lambda each: each.bans),
                self._jail_rate(name, lambda each: each.failures),
                f"{jail.tracked:,}",
                self._last_failure(jail),
            )
            for name, jail in jails
        ]
        head = ("JAIL", "BANNED NOW", "BANS", "FAILURES", "TRACKED", "LAST FAILURE")
        return _named_table(head, rows, columns)

    def _last_failure(self, jail: Jail) -> str:
        if jail.last_failure is None:
            return "-"
        return f"{rough_duration(self.report.time - jail.last_failure)} ago"

    def _jail(self, name: str) -> list[str]:
        jail = self.report.jails[name]
        rows = []
        if jail.maxretry is not None and jail.findtime is not None:
            length = format_duration(jail.bantime)
            rule = (
                f"{plural(jail.maxretry, 'failure')} in {format_duration(jail.findtime)} "
                f"ban {banned_traffic(jail.ports)} "
                f"{length if jail.bantime is None else f'for {length}'}"
            )
            failures = self._jail_rate(name, lambda each: each.failures)
            if uncounted := _by_reason({"ignored": jail.ignored, "stale": jail.stale}):
                failures += f" ({uncounted})"
            tracked = f"{plural(jail.tracked, 'client')} of {jail.tracker_capacity:,}"
            rows = [
                ("Rule", rule),
                ("Failures", failures),
                ("Latest", self._last_failure(jail)),
                ("Tracked", f"{tracked}; {jail.evictions:,} evicted"),
            ]
        bans = (
            f"{jail.banned:,} now; {self._jail_rate(name, lambda each: each.bans)} since the start"
        )
        return [click.style(f"Jail {printable(name)}", bold=True), *facts([*rows, ("Bans", bans)])]

    def _sources(self, columns: int | None) -> list[str]:
        rows, sources = [], list(self.report.sources.items())
        if columns:
            sources.sort(key=lambda item: (-sum(item[1].lost.values()), -item[1].lines))
        for name, source in sources:
            first, *rest = [name] if columns else _wrapped(name)
            lines, lag = self._source_rate(name), source.backlog_bytes
            rows.append((first, lines, rough_size(lag), _by_reason(source.lost) or "0"))
            rows += [(more, "", "", "") for more in rest]
        return _named_table(("SOURCE", "LINES", "LAG", "LOST"), rows, columns)

    def _shield_rate(self, name: str, counter: str) -> str:
        return self._with_rate(
            lambda report: getattr(report.shield.ports[name], counter) if report.shield else 0
        )

    def _shield(self) -> list[str]:
        rows = [
            (
                name,
                f"up for {rough_duration(self.report.time - up)}" if up else "down",
                f"{port.rate:,}/s",
                *(self._shield_rate(name, key) for key in ("regulars", "strangers", "dropped")),
            )
            for name, port in (self.report.shield.ports if self.report.shield else {}).items()
            for up in [port.up_since]
        ]
        head = ("SHIELD", "STATE", "RATE", "REGULARS IN", "STRANGERS IN", "DROPPED")
        return table(head, rows, left={0, 1}) if rows else []

    def _inspection(self) -> list[str]:
        shown = ("packets", "flows", "alerts")
        rows = [
            (
                name,
                *(self._inspection_rate(name, key) for key in shown),
                rough_size(counts.get("buffered_bytes", 0)),
                _by_reason({key: counts.get(key, 0) for key in _INSPECTION_LOSSES}) or "0",
            )
            for name, counts in self.report.inspection.items()
        ]
        head = ("INSPECTION", *map(str.upper, shown), "BUFFERED", "GIVEN UP")
        return table(head, rows, left={0, 5}) if rows else []

    def _gpus(self) -> list[str]:
        rows = [
            (
                name,
                gpu.device or "-",
                gpu.state,
                "-" if gpu.speed is None else f"{gpu.speed:.2f}x Hyperscan",
                rough_size(self.report.inspection[name]["offloaded_bytes"]),
            )
            for name, gpu in self.report.gpus.items()
        ]
        head = ("GPU FOR", "DEVICE", "STATE", "TRIAL", "OFFLOADED")
        return table(head, rows, left={0, 1, 2}) if rows else []

    def _actions(self) -> list[str]:
        rows = [
            (name, *(f"{n:,}" for n in counts), action.last_error or "-")
            for name, action in self.report.actions.items()
            for counts in [(action.done, action.failed, action.dropped, action.queued)]
        ]
        head = ("ACTION", "DONE", "FAILED", "DROPPED", "QUEUED", "LAST ERROR")
        return table(head, rows, left={0, 5}) if rows else []

    def _offenders(self) -> list[str]:
        rows = [
            (offender.address, offender.jail, f"{offender.failures:,}")
            for offender in self.report.offenders
        ]
        return table(("NOT BANNED YET", "JAIL", "FAILURES"), rows, left={0, 1}) if rows else []

    def _warnings(self, columns: int | None) -> list[str]:
        label, lines = click.style("warning:", fg="yellow", bold=True), []
        for warning in self.report.warnings:
            text = f"warning: {printable(warning)}"
            first, *rest = (
                textwrap.wrap(text, columns, subsequent_indent="  ", break_on_hyphens=False)
                if columns
                else [text]
            )
            lines += [first.replace("warning:", label, 1), *rest]
        return lines


def _named_table(
    head: Sequence[str], rows: Sequence[Sequence[str]], columns: int | None
) -> list[str]:
    """Given the columns that there are, long names give way to the figures."""
    left = {0, len(head) - 1}
    if not rows:
        return []
    if columns:
        figures = sum(max(map(len, cells)) + 2 for cells in list(zip(head, *rows, strict=True))[1:])
        room = max(_LEAST_NAME_COLUMNS, columns - figures)
        rows = [(_abridged(name, room), *rest) for name, *rest in rows]
    return table(head, rows, left)


def _abridged(name: str, columns: int) -> str:
    start = (columns - 3) // 3
    return name if len(name) <= columns else f"{name[:start]}...{name[start + 3 - columns :]}"


def _wrapped(source: str) -> list[str]:
    """A journal source is named by all its matches. A path stays whole, to be copied."""
    if not source.startswith("journal:"):
        return [source]
    return textwrap.wrap(
        source,
        _SOURCE_COLUMNS,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _fleet(fleet: Fleet) -> list[tuple[str, str]]:
    link = f"connected to {fleet.server}" if fleet.connected else "not connected"
    if fleet.connected:
        link += "" if fleet.caught_up else ", catching up"
        link += f"; lag {plural(fleet.lag_messages, 'message')}, {fleet.lag_seconds:.3f} s"
    rows = [("Fleet", f"{fleet.name}, {link}; backlog {fleet.backlog:,}")]
    losses = {"Refused": fleet.refused, "Not shared": fleet.failures_shed}
    return rows + [(label, n) for label, counts in losses.items() if (n := _by_reason(counts))]


def _by_reason(counts: dict[str, int]) -> str:
    return ", ".join(f"{n:,} {reason.replace('_', ' ')}" for reason, n in counts.items() if n)
