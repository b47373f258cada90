"""What logging a record costs a service, with the daemon reading."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.programs import compile_program
from bench.results import Result, Target, in_rounds, ratio
from tests.end_to_end.daemon import Daemon, shop_jail
from tests.lab import Lab
from tests.lab.services import Rsyslog

# Warm-up and timed bursts. A process's first lap of a lane takes a fault for each page.
_RING_BURSTS = (8, 25)
_PEER_BURSTS = (1, 3)


def _into_ring(daemon: Any, *words: object) -> float:
    def lines() -> int:
        return int(daemon.status()["sources"]["ring:bench"]["lines"])

    before = lines()
    each_ns, records = daemon.host.run(*words, *_RING_BURSTS).stdout.split()
    daemon.wait_until(lambda: lines() == before + int(records), "every record to be read")
    return float(each_ns)


def measure() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder, Lab() as lab:
        program = compile_program(Path(__file__).with_suffix(".c"), Path(folder))
        server, _ = lab.pair()
        Rsyslog(server)
        daemon = Daemon(server)
        daemon.configure(
            rings={"bench": {"lanes": 2, "size": "32M"}},
            jails={"shop": shop_jail(sources=[{"ring": "bench"}])},
        )
        daemon.start()

        def peer(way: str) -> float:
            words = ["env", "--chdir", folder, program, way, *_PEER_BURSTS]
            return float(server.run(*words).stdout.split()[0])

        shim = ["ips", "ring", "exec", "bench", "--no-pass-on", "--"]
        ring, file, shimmed, rsyslog = figures = in_rounds(
            {
                "fipsring_write": lambda: _into_ring(daemon, program, "ring"),
                "write(2) to a file": lambda: peer("file"),
                "syslog() through the shim": lambda: _into_ring(daemon, *shim, program, "syslog"),
                "syslog() to rsyslog": lambda: peer("syslog"),
            },
            "ns a record",
        )
    yield "120-byte records, in bursts of 20,000"
    yield from figures
    yield Target(ratio("ring against write(2)", file, ring), at_least=15)
    yield Target(ratio("shim against rsyslog", rsyslog, shimmed), at_least=12)
