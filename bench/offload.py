"""Inspection with `gpu: never`, `auto` and `always`, on whatever OpenCL device there is.

One worker inspects innocent requests from a capture in memory, with the 3,000 rules of `packets`.
Gbit/s is by the clock. The worker's CPU time leaves out the dispatcher's and the driver's. The
latency is from handing one batch to an idle worker until all of it is inspected.
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from bench.commands import MissingLogError
from bench.packets import BareScan
from bench.packets_workload import Traffic, Workload
from bench.results import Figure, Result, Target, ratio, table
from ips.engine.packets.offload import Offload
from ips.engine.packets.regexes import RegexChecker
from ips.engine.packets.replay import Replay
from ips.engine.packets.ruleset import Ruleset
from ips.host.dispatcher import DispatcherProcess
from ips.languages.signatures.rulebook import parse_rules
from ips.model.jail import Inspection
from ips.protocol.descriptor import Descriptor
from ips.sources.packets.gpu import JailGpu, policy_for
from tests.dispatcher.device import instantly, offloading
from tests.languages.signatures.traffic import pcap

FRAME_BYTES = (128, 512, 1514)
BATCH_BYTES = (32 << 10, 256 << 10, 960 << 10)
PACKETS = 64_000
ROUNDS = 11

# A device that loses the trial is not used, so that `auto` is `never`. These two run its code.
_UNTRIED = "auto, untried"  # the same device, as if it had won
_INSTANT = "auto, stand-in"  # it answers at once, so it shows the most that the workers can gain
_FILE_HEADER_BYTES = 24
_QUEUE_BYTES = 8 << 20  # as `ips scan` reads
_LONE_BATCHES = 7


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    latency_seconds: float
    offloaded_bytes: int


class Capture:
    def __init__(self, traffic: Traffic) -> None:
        self.traffic = traffic
        self.opening = pcap((it for handshake in traffic.handshakes for it in handshake), step=0)
        self.records = pcap(traffic.packets, step=0)[_FILE_HEADER_BYTES:]

    def inspect(self, rules: Ruleset, offload: Offload | None, batch_bytes: int) -> Run:
        replay = self._opened(rules, offload)
        rest, started, cpu_started = memoryview(self.records), time.monotonic(), time.thread_time()
        while rest:
            rest = rest[replay.feed(rest[:_QUEUE_BYTES]) :]
        spent = time.monotonic() - started, time.thread_time() - cpu_started
        self.traffic.check(counts := replay.counts())

        replay, rest, latencies = self._opened(rules, offload), memoryview(self.records), []
        for _ in range(_LONE_BATCHES):
            started = time.monotonic()
            rest = rest[replay.feed(rest[:batch_bytes]) :]
            latencies.append(time.monotonic() - started)
        if fault := offload and offload.fault():
            raise SystemExit(f"the device has failed: {fault}")
        return Run(*spent, statistics.median(latencies), counts["offloaded_bytes"])

    def _opened(self, rules: Ruleset, offload: Offload | None) -> Replay:
        replay = Replay(rules, Inspection())
        replay.feed(memoryview(self.opening))
        replay.set_offload(offload)
        return replay

    def row(self, label: str, runs: list[Run]) -> dict[str, str]:
        def median(name: str) -> float:
            return float(statistics.median(getattr(run, name) for run in runs))

        packets = len(self.traffic.packets)
        size = packets * self.traffic.frame_bytes
        return {
            "frame, mode": f"{self.traffic.frame_bytes:,} B, {label}",
            "Gbit/s": f"{size * 8 / median('seconds') / 1e9:.1f}",
            "worker's CPU ns a packet": f"{median('cpu_seconds') / packets * 1e9:,.0f}",
            "latency us": f"{median('latency_seconds') * 1e6:,.0f}",
            "offloaded": f"{median('offloaded_bytes') / size:.0%}",
        }


def _start(stack: ExitStack, rules: Ruleset, mode: str, batch_bytes: int) -> JailGpu:
    policy = replace(policy_for(mode, is_live=False), batch_bytes=batch_bytes)
    gpu = JailGpu(rules, policy, lambda: Descriptor(DispatcherProcess().socket.detach()))
    stack.enter_context(closing(gpu)).await_start()
    if gpu.problem:
        raise MissingLogError(gpu.problem)
    return gpu


def _speed(label: str, runs: list[Run], never: list[Run]) -> Figure:
    spent = (Figure("", [run.seconds for run in side], "s") for side in (never, runs))
    return ratio(f"{label}, of never's speed", *spent)


def _compare(rules: Ruleset, captures: list[Capture], batch_bytes: int) -> Iterator[Result]:
    rows, speeds = [], defaultdict(list)
    with ExitStack() as stack:
        auto, always = (_start(stack, rules, mode, batch_bytes) for mode in ("auto", "always"))
        yield f"  Batches of {batch_bytes >> 10} KiB. With auto, {auto.summary()}."
        modes = {"never": None, "auto": auto.offload, "always": always.offload}
        if not auto.offload:
            modes[_UNTRIED] = stack.enter_context(offloading(rules, auto.policy))
        stand_in = stack.enter_context(instantly(rules, auto.policy))
        yield f"  The stand-in is {(speed := stand_in.trial()):.2f} times as fast in its trial."
        modes[_INSTANT] = stand_in if speed > 1 else None
        for capture in captures:
            runs = defaultdict(list)
            for number in range(ROUNDS):
                # Whatever follows the device's run finds the caches cold, so they take turns at it.
                for mode in [*("never", "auto")[:: (-1) ** number], *list(modes)[2:]]:
                    runs[mode].append(capture.inspect(rules, modes[mode], batch_bytes))
            rows += [capture.row(mode, runs[mode]) for mode in modes]
            for mode in modes:
                label = f"{mode} at its worst, {capture.traffic.frame_bytes:,} B"
                speeds[mode].append(_speed(label, runs[mode], runs["never"]))
    yield table(rows)
    worst = {mode: min(speeds[mode], key=lambda figure: figure.median) for mode in modes}
    yield from (Target(worst[mode], at_least=0.95) for mode in modes if mode.startswith("auto"))
    yield worst["always"]


def _search_share(rules: Ruleset, bare: BareScan, capture: Capture) -> Iterator[Result]:
    def share() -> float:
        packets_per_second = bare.packets_per_second(capture.traffic, capture.records)
        spent = capture.inspect(rules, None, BATCH_BYTES[0]).cpu_seconds
        return 100 * len(capture.traffic.packets) / packets_per_second / spent

    name = f"{capture.traffic.frame_bytes:,} B, the search's share of a worker's time"
    figure = Figure(name, [share() for _ in range(ROUNDS)], "%")
    yield f"  {figure}, so no device gains more than {100 / (100 - figure.median):.1f}x"


def measure() -> Iterator[Result]:
    workload = Workload()
    book = parse_rules({"bench.rules": workload.rules()}, {}, RegexChecker().problem)
    rules, bare = Ruleset(book.signatures), BareScan(book.signatures)
    captures = [Capture(workload.traffic(size, 0, PACKETS)) for size in FRAME_BYTES]
    for capture in captures:
        yield from _search_share(rules, bare, capture)
    for batch_bytes in BATCH_BYTES:
        yield from _compare(rules, captures, batch_bytes)
