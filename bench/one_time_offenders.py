"""Ten million clients that fail once, through the daemon, and repeat offenders among them."""

from collections.abc import Iterator
from typing import Any

from bench.offenders import StoringDaemon, failure_lines, numbered_clients
from bench.programs import memory_mb
from bench.results import Figure, Result, Target
from ips.engine.counts import DEFAULT_TRACKER_BYTES
from tests.end_to_end.daemon import shop_jail
from tests.lab import Lab

ONE_TIMERS = 10_000_000
MAXRETRY = 5
GROUP = 10  # repeat offenders that start together


def _counts_after(daemon: Any, failures: int) -> dict[str, int]:
    def counts() -> dict[str, int]:
        return dict(daemon.status()["jails"]["shop"])

    daemon.wait_until(lambda: counts()["failures"] == failures, "every failure to be counted")
    return counts()


def measure() -> Iterator[Result]:
    with Lab() as lab:
        ours = StoringDaemon(lab.pair()[0], jails={"shop": shop_jail(maxretry=MAXRETRY)})
        daemon = ours.daemon.start()
        idle_mb = memory_mb(daemon.process.pid)
        capacity = daemon.status()["jails"]["shop"]["tracker_capacity"]
        gap = capacity // 2
        yield f"The tracker holds {capacity:,}; a repeat offender's failures lie {gap:,} apart"

        # A group starts before each stretch of one-timers, and fails just often enough.
        starts = range(0, ONE_TIMERS, gap)
        groups = [
            [f"198.18.{group}.{member}" for member in range(1, GROUP + 1)]
            for group in range(len(starts) - MAXRETRY + 1)
        ]
        failures = most_tracked = 0
        for step, first in enumerate(starts):
            active = groups[max(0, step - MAXRETRY + 1) : step + 1]
            clients = [client for group in active for client in group]
            clients += numbered_clients(first, min(gap, ONE_TIMERS - first))
            ours.feed(failure_lines(clients, times=1))
            failures += len(clients)
            counts = _counts_after(daemon, failures)
            most_tracked = max(most_tracked, counts["tracked"])

        banned, repeaters = daemon.banned(), {client for group in groups for client in group}
        if banned - repeaters:
            raise SystemExit(f"{len(banned - repeaters):,} one-time offenders were banned")
        growth_mb = memory_mb(daemon.process.pid, "VmHWM") - idle_mb
    yield Figure("evicted", [counts["evictions"]], "clients")
    yield Target(Figure("most tracked", [most_tracked], "clients"), at_most=capacity)
    yield Figure("the tracker's cap", [DEFAULT_TRACKER_BYTES / 1e6], "MB")
    yield Figure("growth of the whole daemon, with the ring's pages", [growth_mb], "MB")
    yield Target(Figure("repeat offenders banned", [len(banned)], "clients"), len(repeaters))
