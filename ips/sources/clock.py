"""Files and saved positions speak Unix time; the engine, CLOCK_BOOTTIME."""

from ips.bans.clock import unix_offset_ns
from ips.engine.bans import now_ns

__all__ = ["SECOND_NS", "from_unix_ns", "now_ns", "to_unix_ns"]

SECOND_NS = 10**9


def to_unix_ns(boot_ns: int) -> int:
    return boot_ns + unix_offset_ns()


def from_unix_ns(unix_ns: int) -> int:
    return unix_ns - unix_offset_ns()
