"""Notices that the host has slept."""

import time


class Suspends:
    """Of the two clocks, only CLOCK_BOOTTIME runs through a suspend."""

    def __init__(self) -> None:
        _, self._most_ns = _slept_ns()

    def has_slept(self) -> bool:
        """Since the last call that said so."""
        least_ns, most_ns = _slept_ns()
        if least_ns <= self._most_ns:
            return False
        self._most_ns = most_ns
        return True


def _slept_ns() -> tuple[int, int]:
    """At least and at most, since the clocks cannot be read at the same moment."""
    before_ns = time.monotonic_ns()
    boot_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    return boot_ns - time.monotonic_ns(), boot_ns - before_ns
