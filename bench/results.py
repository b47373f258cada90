"""What a benchmark reports: figures from several rounds, and their ratio beside a target."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Figure:
    name: str
    samples: Sequence[float]  # one for each round
    unit: str

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def __str__(self) -> str:
        low, high = _number(min(self.samples)), _number(max(self.samples))
        spread = f" ({low} to {high})" if len(self.samples) > 1 else ""
        unit = self.unit if self.unit == "x" else f" {self.unit}"
        return f"{self.name}: {_number(self.median)}{unit}{spread}"


def ratio(name: str, above: Figure, below: Figure) -> Figure:
    """Round by round, so that a slow spell of the machine weighs on both sides."""
    pairs = zip(above.samples, below.samples, strict=True)
    return Figure(name, [a / b for a, b in pairs], "x")


@dataclass(frozen=True)
class Target:
    figure: Figure
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        median = self.figure.median
        too_low = self.at_least is not None and median < self.at_least
        return not too_low and (self.at_most is None or median <= self.at_most)

    def __str__(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        wanted = " and ".join(f"{k} {_number(v)}" for k, v in bounds.items() if v is not None)
        return f"{self.figure}; target {wanted}: {'met' if self.met else 'NOT MET'}"


Result = Figure | Target | str  # text is a heading or a remark


def in_rounds(
    contenders: Mapping[str, Callable[[], float]], unit: str, rounds: int = 5
) -> list[Figure]:
    """Runs each contender once in every round."""
    samples = [[run() for run in contenders.values()] for _ in range(rounds)]
    columns = zip(*samples, strict=True)
    return [Figure(name, column, unit) for name, column in zip(contenders, columns, strict=True)]


def table(rows: Sequence[Mapping[str, str]]) -> str:
    """Under the first row's keys. The first column names the row, and the others are numbers."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
    )
