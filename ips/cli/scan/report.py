"""What a scan found, for people and for programs."""

import os
import time
from collections.abc import Iterator, Sequence
from itertools import groupby

from ips.base.addresses import format_network
from ips.base.terminal import printable
from ips.base.units import format_duration
from ips.cli.display import plural, tell
from ips.engine.explain import MAX_LINE_BYTES
from ips.engine.scan import MAX_MERGED_LINES, OffenderTotals, Scan, Totals
from ips.host.geo import GeoLookup
from ips.model.geo import GeoFiles
from ips.model.jail import Jail, Pattern


def _moment(seconds: float | None) -> str:
    return "-" if seconds is None else time.strftime("%b %e %H:%M:%S", time.localtime(seconds))


def _table(
    offenders: Sequence[OffenderTotals], geo: GeoLookup | None, *, with_jail: bool
) -> Iterator[str]:
    rows = [("CLIENT", "JAIL", "FAILURES", "BANS", "FIRST", "LAST", "FROM" if geo else "")]
    rows += [
        (
            format_network(found.client),
            found.jail,
            f"{found.failures:,}",
            f"{found.bans:,}" if found.bans else "-",
            _moment(found.first),
            _moment(found.last),
            str(geo.locate(found.client)) if geo else "",
        )
        for found in offenders
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [f"{cell:{side}{n}}" for cell, side, n in zip(row, "<<>><<<", widths, strict=True)]
        yield "  ".join(cells if with_jail else [cells[0], *cells[2:]]).rstrip()


def terms(jail: Jail) -> str:
    bantime = jail.policy.bantime
    length = "forever" if bantime is None else f"for {format_duration(bantime)}"
    failures = plural(jail.maxretry, "failure")
    return f"{jail.name} bans {length} after {failures} within {format_duration(jail.findtime)}."


def open_geo(files: GeoFiles) -> GeoLookup | None:
    """Call it before the scan is confined."""
    geo = GeoLookup(files)
    for warning in geo.warnings():
        tell(f"warning: {warning}")
    return geo if files.paths else None


def offender_lines(scan: Scan, top: int, geo: GeoLookup | None = None) -> Iterator[str]:
    """`top` is how many offenders to list, or 0 for all."""
    totals, offenders = scan.totals(), scan.offenders(top)
    if offenders:
        yield from _table(offenders, geo, with_jail=len(scan.jails) > 1)
        if more := totals.offenders - len(offenders):
            yield f"... and {more:,} more (--top 0 lists them all)"
        yield ""


def text_report(scan: Scan, top: int, geo: GeoLookup | None = None) -> Iterator[str]:
    totals = scan.totals()
    yield from offender_lines(scan, top, geo)
    yield (
        f"{plural(totals.lines, 'line')}, {plural(totals.failures, 'failure')} "
        f"from {plural(totals.offenders, 'client')}, {plural(totals.bans, 'ban')}."
    )
    if totals.failures:
        yield from map(terms, scan.jails)
    elif totals.lines:
        yield "--explain tells why a line is no failure."


def _hits(scan: Scan) -> Iterator[tuple[Jail, str, Pattern, int]]:
    for place, jail in enumerate(scan.jails):
        patterns = [("failregex", rule.patterns[0]) for rule in jail.filter.rules]
        patterns += [("successregex", rule.patterns[0]) for rule in jail.filter.successes]
        patterns += [("ignoreregex", pattern) for pattern in jail.filter.ignore]
        for (key, pattern), lines in zip(patterns, scan.rule_hits(place), strict=True):
            yield jail, key, pattern, lines


def hit_lines(scan: Scan) -> Iterator[str]:
    """How many lines each pattern took. A line that a pattern takes need not count as a failure."""
    for (name, key), rows in groupby(_hits(scan), lambda row: (row[0].name, row[1])):
        yield f"{name}: lines taken by each {key}"
        for _, _, pattern, lines in rows:
            yield printable(f"{lines:>11,}  {os.path.basename(pattern.origin)}  {pattern.regex}")
        yield ""


def json_hits(scan: Scan) -> list[dict[str, str | int]]:
    return [
        {"jail": jail.name, key: pattern.regex, "origin": pattern.origin, "lines": lines}
        for jail, key, pattern, lines in _hits(scan)
    ]


def json_report(scan: Scan) -> dict[str, int]:
    totals = scan.totals()
    return {
        "lines": totals.lines,
        "failures": totals.failures,
        "bans": totals.bans,
        "clients": totals.offenders,
        "bytes": totals.bytes,
        "oversized": totals.oversized,
        "forged": totals.forged,
        "match_limit": totals.gave_up,
        "host_name": totals.by_name,
        "unstamped": totals.unstamped,
    }


def warnings(totals: Totals) -> Iterator[str]:
    if totals.unstamped:
        yield (
            f"found no time stamp for {plural(totals.unstamped, 'failure')}, so no ban is "
            "claimed for them; the daemon times such lines as they arrive"
        )
    if totals.oversized:
        yield f"skipped {plural(totals.oversized, 'line')} over {MAX_LINE_BYTES >> 10} KiB"
    if totals.forged:
        yield (
            f"skipped {plural(totals.forged, 'line')} that a client may have written, "
            "through newlines in a request to nginx or a text that s6-log has split"
        )
    if totals.gave_up:
        yield (
            f"skipped {plural(totals.gave_up, 'line')} on which a pattern backtracked past its "
            "limit; --explain names the pattern"
        )
    if totals.by_name:
        yield (
            f"skipped {plural(totals.by_name, 'failure')} with a host name in place of an "
            "address; have the service log addresses (for MySQL and MariaDB, set skip_name_resolve)"
        )
    if totals.early_merges:
        yield (
            f"these logs have over {MAX_MERGED_LINES:,} failures and logins, so a login in one may "
            "not have settled a failure in another; scan a shorter period"
        )
    if totals.unlisted_failures:
        yield (
            f"only the first {totals.offenders:,} clients are listed; "
            f"later ones had {plural(totals.unlisted_failures, 'failure')}"
        )
