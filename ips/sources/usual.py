"""Picks one of a built-in jail's usual sources, so that a line that is in two counts once."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ips.sources.specs import SourceSpec

# A log file is missing for a moment in every rotation.
PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Choice:
    spec: SourceSpec
    present_at: float  # when it was last seen, in monotonic seconds
    is_successor: bool = False  # the recent lines came through the source before it


def choose(
    candidates: tuple[SourceSpec, ...],
    is_present: Callable[[SourceSpec], bool],
    current: Choice | None,
    now: float,
) -> Choice | None:
    """The first that this host has. With none, a jail waits for the one that it had."""
    if current and current.spec not in candidates:
        current = None
    for spec in candidates:
        if current and spec == current.spec:
            if is_present(spec):
                return replace(current, present_at=now)
            if now - current.present_at < PATIENCE_SECONDS:
                return current
        elif is_present(spec):
            return Choice(spec, now, is_successor=current is not None)
    return current
