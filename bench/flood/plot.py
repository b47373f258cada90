"""Drops and answers over time, for each set-up."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy import interp

from bench.flood.setups import NAMED
from bench.flood.trial import Outcome

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {
    "no logging, no IPS": "#777777",
    "file + Fail2Ban": "#D55E00",
    "journal + ips": "#E69F00",
    "file + ips": "#56B4E9",
    "shim + ips": "#0072B2",
    "binary records + ips": "#009E73",
}
_WINDOW_SECONDS = 0.5

Curve = tuple[list[float], list[float]]


def _shares(totals: Sequence[tuple[float, float, float]]) -> Curve:
    """Of rows (seconds, part, whole): the part's growth over the whole's, around each moment."""
    times, shares = [], []
    for start, (seconds, part, whole) in enumerate(totals):
        later = (row for row in totals[start:] if row[0] >= seconds + _WINDOW_SECONDS)
        if (end := next(later, None)) and end[2] > whole:
            times.append((seconds + end[0]) / 2)
            shares.append(min(1, (end[1] - part) / (end[2] - whole)))
    return times, shares


def _dropped(outcome: Outcome) -> Curve:
    seconds, attacks = zip(*((each.seconds, each.attacks) for each in outcome.traffic), strict=True)
    return _shares(
        [
            (each.seconds, each.dropped, float(interp(each.seconds, seconds, attacks)))
            for each in outcome.progress
        ]
    )


def _answered(outcome: Outcome) -> Curve:
    during = outcome.traffic[:-1]
    return _shares([(each.seconds, each.legitimate_answered, each.legitimate) for each in during])


def _frame(axes: Axes, title: str, seconds: float) -> None:
    axes.set_title(title, loc="left", fontweight="bold")
    axes.set(xlim=(0, seconds), ylim=(-0.02, 1.03), xlabel="seconds into the flood")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6e6e6")


def plot(outcomes: Sequence[Outcome], title: str, path: Path) -> None:
    flood = outcomes[0].flood
    figure = Figure(figsize=(10, 4.6), dpi=130, layout="constrained")
    figure.suptitle(
        f"{flood.attackers:,} attackers ({title}) send {flood.rate:,} requests a second"
    )
    drops, answers = figure.subplots(1, 2)
    _frame(drops, "Attack requests dropped", flood.seconds)
    _frame(answers, "Legitimate requests answered", flood.seconds)
    for outcome in outcomes:
        colour = _COLOURS[outcome.setup.protection]
        dashes = "-" if outcome.setup.service is NAMED else "--"
        drops.plot(*_dropped(outcome), dashes, color=colour, linewidth=2)
        answers.plot(*_answered(outcome), dashes, color=colour, lw=2, label=outcome.setup.name)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
