"""`openssh_log` again: the build of `make dist` beside the developer's."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.commands import MissingLogError, expect_failures, loghub_lines, ns_per_line
from bench.openssh_log import FAILURES_IN_LOGHUB, IPS, REPEATS
from bench.results import Result, Target, in_rounds, ratio
from tests.lab import Lab

PYTHON = Path(__file__).resolve().parents[1] / "build/dist/x86_64/root/usr/lib/fips-ips/bin/python3"
PACKAGED = [PYTHON, "-Im", *IPS]


def measure() -> Iterator[Result]:
    if not PYTHON.exists():
        raise MissingLogError("this needs the packages: make dist")
    with Lab() as lab, TemporaryDirectory() as folder:
        log = Path(folder, "whole.log")
        log.write_bytes(loghub_lines() * REPEATS)
        expect_failures(lab, PACKAGED, log, FAILURES_IN_LOGHUB * REPEATS)
        packaged, developers = in_rounds(
            {
                "packaged": lambda: ns_per_line(lab, PACKAGED, log, runs=5),
                "developer's": lambda: ns_per_line(lab, IPS, log, runs=5),
            },
            "ns a line",
        )
    yield from (packaged, developers)
    yield Target(ratio("packaged speed over the developer's", developers, packaged), at_least=0.95)
