"""named and an example server under a flood from 65,534 clients, with each kind of protection."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.flood.setups import NAMED, SETUPS
from bench.flood.trial import Flood, Outcome, run_trial, top_rate
from bench.offenders import MAXRETRY
from bench.programs import compile_program
from bench.results import Figure, Result, table

RATE = 200_000  # more than either service can answer, so that they set the pace, not the generator
PICTURES = Path(__file__).resolve().parents[2] / "build/bench"
# Its title and picture, the address families, and its length in seconds.
ROUNDS = (("IPv4", "flood.png", 1, 12), ("IPv4 and IPv6", "flood-ipv6.png", 2, 18))

_NOTES = """
Let in: not dropped by the firewall. Served: answered, and so logged; the others overflowed the
service's socket. Unread: records that were still not counted a second after the flood.
Generator, service and IPS share the machine's cores, so near 100% of it those limit the result.
The generator's time includes the server's kernel, which receives and drops each packet as it is
sent, and that of ips ten status requests a second. Each service has one thread, logs lie in
memory, and journald's rate limit is off."""


def _banned(outcome: Outcome) -> str:
    if not outcome.progress:
        return "-"
    if seconds := outcome.seconds_to_ban(0.99):
        return f"{seconds:.1f} s"
    return f"only {outcome.progress[-1].banned / outcome.flood.attackers:.1%}"


def _row(outcome: Outcome) -> dict[str, str]:
    total, records = outcome.total, outcome.records
    unread = total.attacks_answered - records.counted - records.lost if records else 0
    return {
        "": outcome.setup.name,
        "99% banned": _banned(outcome),
        "attacks sent": f"{total.attacks:,}",
        "let in": f"{total.attacks - outcome.dropped:,}",
        "served": f"{total.attacks_answered:,}",
        "legitimate answered": f"{total.legitimate_answered / total.legitimate:.1%}",
        "records lost": f"{records.lost:,}" if records else "-",
        "unread": f"{max(0, unread):,}" if records else "-",
    }


def _cpu_row(outcome: Outcome) -> dict[str, str]:
    # The machine's total is sampled at ticks, and can come out below its processes' sum.
    used = {name: max(0, seconds) for name, seconds in outcome.cpu_seconds.items()}
    names = ("service", "journald", "IPS", "generator", "all else")
    cells = {name: f"{used[name]:.1f}" if name in used else "-" for name in names}
    busy = sum(used.values()) / outcome.flood.seconds / (os.cpu_count() or 1)
    return {"CPU seconds": outcome.setup.name} | cells | {"of the machine": f"{busy:.0%}"}


def _remarks(outcomes: Sequence[Outcome]) -> Iterator[str]:
    flood = outcomes[0].flood
    yield f"No IPS can ban 99% sooner than {(MAXRETRY - 0.01) * flood.attackers / RATE:.1f} s."
    for outcome in outcomes:
        if (share := outcome.total.attacks / (RATE * flood.seconds)) < 0.98:
            yield f"{outcome.setup.name} had it easier: only {share:.0%} of the flood was sent."
        if outcome.cpu_seconds["all else"] > 0.25 * flood.seconds:
            yield f"{outcome.setup.name} shared the cores with kernel threads, or other work."


def measure() -> Iterator[Result]:
    from bench.flood.plot import plot  # matplotlib takes a second to load

    with TemporaryDirectory() as folder:
        generator = compile_program(Path(__file__).with_name("generator.c"), Path(folder))
        rates = [top_rate(NAMED, generator) for _ in range(3)]
        yield Figure("the generator at its fastest", rates, "requests a second")
        for title, picture, families, seconds in ROUNDS:
            flood = Flood(generator, families, RATE, seconds)
            yield (
                f"\n{title}: {flood.attackers:,} attackers send {RATE:,} requests a second, and "
                f"legitimate clients 1,000, for {seconds} s. One run each."
            )
            outcomes = [run_trial(setup, flood) for setup in SETUPS]
            yield table([_row(outcome) for outcome in outcomes])
            yield table([_cpu_row(outcome) for outcome in outcomes])
            yield from _remarks(outcomes)
            plot(outcomes, title, PICTURES / picture)
            yield f"Drawn in {PICTURES / picture}"
    yield _NOTES
