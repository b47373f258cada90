"""Picks one of a built-in jail's usual sources, so that a line that is in two counts once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

from ips.sources.specs import SourceSpec

# A log file is missing for a moment in every rotation.
PATIENCE_SECONDS = 30


class Presence(IntEnum):
    ABSENT = 0
    ABANDONED = 1  # such as the auth.log of a syslog daemon that has since been removed
    IN_USE = 2


@dataclass(frozen=True)
class Choice:
    spec: SourceSpec
    present_at: float  # when it was last the best, in monotonic seconds
    is_successor: bool = False  # the recent lines came through the source before it


def best_of(
    candidates: tuple[SourceSpec, ...], presence: Callable[[SourceSpec], Presence]
) -> SourceSpec | None:
    """The first that is in use, or else the first that exists."""
    abandoned = None
    for spec in candidates:
        found = presence(spec)
        if found is Presence.IN_USE:
            return spec
        if found is Presence.ABANDONED:
            abandoned = abandoned or spec
    return abandoned


def choose(
    candidates: tuple[SourceSpec, ...],
    presence: Callable[[SourceSpec], Presence],
    current: Choice | None,
    now: float,
) -> Choice | None:
    """With none to be had, a jail waits for the one that it had."""
    best = best_of(candidates, presence)
    if current is None or current.spec not in candidates:
        return Choice(best, now) if best else None
    if best == current.spec:
        return replace(current, present_at=now)
    found = presence(current.spec)
    if best is None or (found is Presence.ABSENT and now - current.present_at < PATIENCE_SECONDS):
        return current
    return Choice(best, now, is_successor=found is not Presence.ABANDONED)
