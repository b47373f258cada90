"""The report's words and tables, which the text and the page share. Cells are hostile text."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ips.bans.past.summary import Doubtful, Ranked, Summary, Tally
from ips.model.endings import LIFTINGS


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    remark: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[int] = ()  # the columns that hold them


def moment(unix: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(unix))


def period(summary: Summary) -> str:
    zone = time.strftime("%Z", time.localtime(summary.until))
    return f"{moment(summary.since)} to {moment(summary.until)} {zone}"


def totals(tallies: Mapping[str, Tally]) -> tuple[int, int]:
    """This period's, and the one before's."""
    return sum(t.total for t in tallies.values()), sum(t.earlier_total for t in tallies.values())


def headlines(summary: Summary) -> list[tuple[int, str, str]]:
    """Each has a number, what it counts, and a remark."""
    bans, failures = totals(summary.bans), totals(summary.failures)
    repeaters = summary.repeat_offender_count
    return [
        (summary.doubtful_count, "Doubtful bans", "worth a look" * bool(summary.doubtful_count)),
        (bans[0], "Bans", _against(*bans)),
        (failures[0], "Failures", _against(*failures)),
        (
            summary.client_count,
            "Clients banned",
            f"{repeaters:,} repeat offender{'s' * (repeaters != 1)}",
        ),
    ]


def _against(now: int, before: int) -> str:
    if not before:
        return "none in the period before"
    if now == before:
        return "as in the period before"
    return f"{'up' if now > before else 'down'} {abs(now / before - 1):,.0%} from {before:,}"


def sections(summary: Summary) -> Iterator[Section]:
    yield _doubtful(summary)
    yield _jails(summary)
    yield _ranking(
        "clients", "Top clients", "By their bans in this period.", "Client", summary.clients
    )
    yield _ranking(
        "repeaters",
        "Repeat offenders",
        "By all their bans, earlier ones included.",
        "Client",
        summary.repeat_offenders,
    )
    by_prefix = "By /24, and by /48 for IPv6."
    yield _ranking("networks", "Top networks", by_prefix, "Network", summary.networks)
    if summary.countries is not None and summary.operators is not None:
        estimated = "Estimated from a sample." if summary.places_estimated else "Of all bans."
        yield _ranking("countries", "Top countries", estimated, "Country", summary.countries)
        yield _ranking("operators", "Top operators", estimated, "Operator", summary.operators)
    yield _troubles(summary)


def _listed(shown: int, count: int) -> str:
    return f" These are {shown} of {count:,}." * (count > shown)


def _doubtful(summary: Summary) -> Section:
    def row(doubt: Doubtful) -> list[str]:
        reasons = [LIFTINGS[doubt.ban.ending]] if doubt.ban.ending in LIFTINGS else []
        if doubt.logged_in is not None:
            reasons.insert(0, f"logged in {moment(doubt.logged_in)}")
        if not doubt.ban.ending:
            reasons.append("still banned")
        ban = doubt.ban
        return [
            ban.address,
            ban.jail,
            moment(ban.since),
            ", ".join(reasons),
            doubt.place,
            doubt.line,
        ]

    remark = "No ban was lifted by hand, and none hit a client that is known to have logged in."
    if summary.doubtful:
        remark = "`ips why ADDRESS` tells more, and `ips allow ADDRESS` protects an honest client."
    return Section(
        "doubtful",
        "Bans that may have been wrong",
        remark + _listed(len(summary.doubtful), summary.doubtful_count),
        *_filled(
            ("Client", "Jail", "Banned", "Why in doubt", "From", "Last line"),
            list(map(row, summary.doubtful)),
        ),
    )


def jails_by_weight(summary: Summary) -> list[str]:
    def weight(jail: str) -> tuple[int, int, str]:
        bans, failures = (t.get(jail, Tally()).total for t in (summary.bans, summary.failures))
        return -bans, -failures, jail

    return sorted({*summary.bans, *summary.failures}, key=weight)


def _jails(summary: Summary) -> Section:
    rows = []
    for jail in jails_by_weight(summary):
        bans, failures = (t.get(jail, Tally()) for t in (summary.bans, summary.failures))
        counts = bans.total, bans.earlier_total, failures.total, failures.earlier_total
        rows.append([jail, *(f"{count:,}" for count in counts)])
    remark = '"Before" is the period of the same length that precedes this one.'
    head = "Jail", "Bans", "Before", "Failures", "Before"
    return Section(
        "jails",
        "By jail",
        remark if rows else "No bans, and no failures.",
        head,
        rows,
        (1, 2, 3, 4),
    )


def _ranking(key: str, title: str, remark: str, name: str, entries: Sequence[Ranked]) -> Section:
    rows = [[entry.name, f"{entry.bans:,}", entry.place] for entry in entries]
    return Section(key, title, remark, *_filled((name, "Bans", "From"), rows), (1,))


def _troubles(summary: Summary) -> Section:
    rows = [
        ["warning" if t.count is None else f"{t.count:,}", t.text, moment(t.first), moment(t.last)]
        for t in summary.troubles
    ]
    remark = _listed(len(rows), summary.trouble_count).strip()
    return Section(
        "troubles",
        "What was lost or did not work",
        remark if rows else "The daemon recorded no loss and no warning.",
        ("Count", "What", "First", "Last"),
        rows,
    )


def _filled(head: Sequence[str], rows: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """Without the columns that are empty throughout."""
    kept = [column for column in range(len(head)) if any(row[column] for row in rows)]
    return [head[column] for column in kept], [[row[column] for column in kept] for row in rows]
