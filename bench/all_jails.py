"""All built-in jails on one source of untagged lines, beside the one jail that they concern."""

from collections.abc import Iterator

from bench import refusals
from bench.commands import loghub_lines
from bench.results import Result, Target, in_rounds, ratio
from bench.scans import TimedScan, log_jails


def _compare(jail: str, text: bytes) -> Iterator[Result]:
    jails = log_jails()
    reference = TimedScan([jails[jail]])
    reference.cpu_ns(text)
    if not (failures := reference.failures()):
        raise SystemExit(f"{jail} finds no failure")

    def ns_per_line(*names: str) -> float:
        scan = TimedScan([jails[name] for name in names])
        return scan.cpu_ns(text, failures) / text.count(b"\n")

    one, every = in_rounds(
        {
            f"{jail} alone": lambda: ns_per_line(jail),
            f"all {len(jails)} jails": lambda: ns_per_line(*jails),
        },
        "ns of CPU a line",
    )
    yield from (one, every)
    yield Target(ratio(f"all over {jail} alone", every, one), at_most=1.5)


def measure() -> Iterator[Result]:
    yield "With no program tag to rule any jail out. Loghub's OpenSSH messages:"
    lines = loghub_lines().splitlines(keepends=True)
    yield from _compare("sshd", b"".join(line.partition(b"]: ")[2] for line in lines) * 500)
    yield "BIND's refusals:"
    yield from _compare("named-refused", b"".join(refusals.messages(refusals.flood(4))))
