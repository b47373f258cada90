"""Files and saved positions speak Unix time; the engine, CLOCK_BOOTTIME."""

import time

SECOND_NS = 10**9


def now_ns() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def to_unix_ns(boot_ns: int) -> int:
    return boot_ns + time.time_ns() - now_ns()


def from_unix_ns(unix_ns: int) -> int:
    return unix_ns - time.time_ns() + now_ns()
