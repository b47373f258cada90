"""Runs a jail's samples through the engine."""

from collections.abc import Sequence

from ips.engine.scan import failures_in
from ips.jails.model import Jail


def failed_samples(jail: Jail) -> list[str]:
    """A message for each. Every sample starts afresh, with no connection remembered."""
    messages = []
    for sample in jail.samples:
        failures = failures_in(jail, [line.encode() for line in sample.lines])
        found = tuple(failure.address for failure in failures)
        if found != sample.offenders:
            messages.append(
                f'{sample.origin}: jail "{jail.name}": the sample should give '
                f"{_described(sample.offenders)}, and gives {_described(found)}"
            )
    return messages


def _described(offenders: Sequence[str]) -> str:
    if len(offenders) > 1:
        return f"{len(offenders)} failures ({', '.join(offenders)})"
    return f"a failure of {offenders[0]}" if offenders else "no failure"
