"""Inspects what the root process captures, and writes the alerts on a thread of their own."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ips.base.clock import unix_offset_ns
from ips.base.errors import IpsError
from ips.engine.packets.hits import COUNTERS
from ips.engine.packets.source import PacketSource
from ips.model.config import Config
from ips.model.jail import Inspection, Jail
from ips.model.source import PacketSpec
from ips.protocol.descriptor import Descriptor
from ips.protocol.sources import OpenAlertFile, ReadRuleFiles, StartDispatcher
from ips.protocol.status import Gpu
from ips.sources.inputs import Demand, Inputs, SingleInput, Surroundings
from ips.sources.packets.alert_file import append_alerts
from ips.sources.packets.capture import ring_blocks
from ips.sources.packets.eve import AlertFormatter
from ips.sources.packets.jail_rules import JailRules, load_all_rules

if TYPE_CHECKING:
    from ips.sources.packets.gpu import JailGpu

_log = logging.getLogger(__name__)

# 20,000 alerts a second at most, so that a flood of them leaves Python time for the rest.
_ALERTS_PER_ROUND = 2000
_ROUND_SECONDS = 0.1


class PacketInput(SingleInput[PacketSpec]):
    def __init__(self, demand: Demand[PacketSpec], inputs: "PacketInputs") -> None:
        self._inputs, self._rules = inputs, inputs.rules_for(demand)
        self._capture: PacketSource | None = None
        self._opened_with: object = None
        self._writer: threading.Thread | None = None
        self._stop = threading.Event()
        self._earlier = Counter(dict.fromkeys(COUNTERS, 0))  # of captures that are closed
        self._unwritten = 0
        self._rule_warnings: list[str] = []
        self._write_problem: str | None = None
        self._gpu: JailGpu | None = None
        self._logged_gpu: Gpu | None = None
        super().__init__(demand, inputs)

    def open(self, descriptors: Sequence[Descriptor]) -> PacketSource:
        blocks = ring_blocks(self._limits.capture_bytes, len(descriptors))
        fds = [each.fileno() for each in descriptors]
        capture = PacketSource(self.name, fds, blocks, self._rules.compiled, self._limits)
        self._capture, self._opened_with = capture, self._what_it_needs()
        self._use_rules()
        self._stop = threading.Event()
        self._writer = threading.Thread(
            target=self._write_alerts, args=(capture, self._stop), name="alerts", daemon=True
        )
        self._writer.start()
        return capture

    def is_broken(self) -> bool:
        return self._opened_with != self._what_it_needs()

    def commit(self, demand: Demand[PacketSpec]) -> None:
        before, self._rules = self._rules, self._inputs.rules_for(demand)
        super().commit(demand)
        if self._rules is not before:
            self._use_rules()
        self._gpu = self._inputs.gpus.get(demand.spec.jail)

    def tick(self) -> None:
        super().tick()
        if self._capture:
            self._capture.set_offload(self._gpu.offload if self._gpu else None)
        before, self._logged_gpu = self._logged_gpu, (gpu := self.gpu())
        if self._gpu and gpu and gpu != before and gpu.state in ("ready", "slower"):
            _log.info("%s: %s", self.name, self._gpu.summary())

    def gpu(self) -> Gpu | None:
        return gpu.status if (gpu := self._gpu) else None

    def counts(self) -> dict[str, int]:
        """Any thread may ask."""
        counts, capture = self._earlier.copy(), self._capture
        counts.update(capture.counts() if capture else {})
        counts["alerts_lost"] += self._unwritten
        return dict(counts)

    def warnings(self) -> list[str]:
        found = super().warnings()
        if of_rules := self._rule_warnings:
            more = f" (and {len(of_rules) - 1:,} more: see `ips check`)" * (len(of_rules) > 1)
            found.append(f"{of_rules[0]}{more}")
        return found + ([self._write_problem] if self._write_problem else [])

    def close(self) -> None:
        super().close()
        self._stop.set()
        if self._writer:
            self._writer.join(timeout=1)  # a disk that hangs must not hold the daemon up
        if capture := self._capture:
            self._capture = self._writer = None
            self._earlier.update(capture.counts() | {"buffered_bytes": 0})

    @property
    def _limits(self) -> Inspection:
        return self.demand.config.jails[self.demand.spec.jail].inspection

    def _what_it_needs(self) -> object:
        return self._limits.max_flows, self._limits.reassembly_bytes

    def _use_rules(self) -> None:
        spec, book = self.demand.spec, self._rules.book
        self._rule_warnings = self._rules.warnings()
        self._formatter = AlertFormatter(book, spec.jail, spec.interface)
        if self._capture:
            self._capture.set_rules(self._rules.compiled)
        if book.signatures:
            _log.info("%s: %s", self.name, book.summary())

    def _write_alerts(self, capture: PacketSource, stop: threading.Event) -> None:
        while not stop.wait(_ROUND_SECONDS):
            self._write_round(capture)
        while self._write_round(capture) == _ALERTS_PER_ROUND and self._capture is capture:
            pass

    def _write_round(self, capture: PacketSource) -> int:
        if not (alerts := capture.take_alerts(_ALERTS_PER_ROUND)):
            return 0
        offset_ns, path = unix_offset_ns(), self.demand.config.alert_path
        lines = [self._formatter.line(alert, offset_ns) for alert in alerts]
        if self.dry_run:
            for line in lines:
                _log.info("Alert %s", line.rstrip())
            return len(alerts)
        try:
            append_alerts(self.root.ask(OpenAlertFile(self.name)), "".join(lines))
        except (IpsError, OSError) as error:
            self._unwritten += len(alerts)
            reason = getattr(error, "strerror", None) or error
            self._write_problem = f"cannot write alerts to {path}: {reason}"
        else:
            self._write_problem = None
        return len(alerts)


class PacketInputs(Inputs[PacketSpec]):
    """A jail's rules are compiled once for all its interfaces, which also share its GPU."""

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._in_force: dict[str, JailRules] = {}  # by jail
        self.gpus: dict[str, JailGpu] = {}  # likewise
        self._prepared: tuple[Config | None, dict[str, JailRules]] = (None, {})

    def new(self, demand: Demand[PacketSpec]) -> PacketInput:
        return PacketInput(demand, self)

    def prepare(self, config: Config) -> None:
        self._prepared = config, load_all_rules(config.jails.values(), self._in_force, self._read)

    def commit(self) -> None:
        config, self._in_force = self._prepared
        assert config
        modes = {name: config.jails[name].inspection.gpu for name in self._in_force}
        earlier, self.gpus = self.gpus, {}
        for name, mode in modes.items():
            if mode != "never":
                self.gpus[name] = self._gpu_for(name, mode, earlier.pop(name, None))
        for gpu in earlier.values():
            gpu.close()

    def warnings(self) -> list[str]:
        return [
            f'gpu of jail "{name}": {gpu.problem}. `ips reload` tries again'
            for name, gpu in self.gpus.items()
            if gpu.problem
        ]

    def stop(self) -> None:
        for gpu in self.gpus.values():
            gpu.close()

    def rules_for(self, demand: Demand[PacketSpec]) -> JailRules:
        config, prepared = self._prepared
        return (prepared if demand.config is config else self._in_force)[demand.spec.jail]

    def _gpu_for(self, jail: str, mode: str, earlier: "JailGpu | None") -> "JailGpu":
        from ips.sources.packets.gpu import JailGpu, policy_for

        rules, policy = self._in_force[jail].compiled, policy_for(mode, is_live=True)
        if earlier and earlier.serves(rules, policy):
            return earlier
        if earlier:
            earlier.close()
        return JailGpu(rules, policy, partial(self.root.ask, StartDispatcher(jail)))

    def _read(self, jail: Jail) -> dict[str, bytes]:
        files = self.root.ask(ReadRuleFiles(jail.name))
        contents, offset = {}, 0
        for name, size in files.sizes.items():
            contents[name] = os.pread(files.contents.fileno(), size, offset)
            offset += size
        return contents


INPUTS = PacketInputs
