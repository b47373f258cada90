"""New bans a second through the daemon, each in the kernel and stored, beside Fail2Ban."""

import time
from collections.abc import Iterator
from typing import Any

from bench import fail2ban_server
from bench.offenders import MAXRETRY, StoringDaemon, failure_lines, numbered_clients
from bench.results import Figure, Result, Target, in_rounds, ratio
from tests.lab import Lab

CLIENTS = 1_000_000  # several times what the queues before the store hold


def _bans_per_second(lines: bytes, statuses: list[dict[str, Any]]) -> float:
    with Lab() as lab:
        ours = StoringDaemon(lab.pair()[0], max_bans=CLIENTS)
        ours.daemon.start()
        started = time.perf_counter()
        ours.feed(lines)
        ours.wait_until_stored(CLIENTS)
        seconds = time.perf_counter() - started
        statuses.append(status := ours.daemon.status())
        ours.daemon.kill()  # so that it can store nothing after the time was taken
        ours.expect_stored(CLIENTS)
        if status["bans"]["active"] != CLIENTS:
            raise SystemExit(f"not every ban is in force: {status['bans']}")
    return CLIENTS / seconds


def measure() -> Iterator[Result]:
    yield f"{CLIENTS:,} clients fail {MAXRETRY} times each; timed until the last ban is stored"
    lines = failure_lines(numbered_clients(0, CLIENTS), MAXRETRY)
    statuses: list[dict[str, Any]] = []
    ours, fail2ban = in_rounds(
        {
            "ips, with XDP": lambda: _bans_per_second(lines, statuses),
            "Fail2Ban, with nftables": fail2ban_server.bans_per_second,
        },
        "bans a second",
        rounds=3,
    )
    yield from (ours, fail2ban)
    for key, what in (("evidence", "evidence lines"), ("log_lines", "log lines"), ("events",) * 2):
        yield Figure("shed", [status["shed"][key] for status in statuses], what)
    yield Target(ratio("ips over Fail2Ban", ours, fail2ban), at_least=1000)
