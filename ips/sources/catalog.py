"""Every source that the config names: opened, retried, handed to the engine and closed.

`stats` and `warnings` may be called from any thread; the rest from one at a time.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ips.config.model import Config
from ips.engine.source import Source, SourceStats
from ips.jails.model import Jail
from ips.signatures.jail_rules import JailRules, load_all_rules
from ips.sources.file_input import FileInput
from ips.sources.files.follower import FileFollower
from ips.sources.inputs import Demand, Input, Surroundings
from ips.sources.journal_input import JournalInput
from ips.sources.packet_input import PacketInput, usual_packet_specs
from ips.sources.positions import PositionFile, Positions
from ips.sources.ring_input import RingInput
from ips.sources.specs import FileSpec, JournalSpec, PacketSpec, RingSpec, SourceSpec, SyslogSpec
from ips.sources.syslog_input import SyslogInput
from ips.sources.usual import Choice, Presence, best_of, choose
from ips.terminal import printable

_log = logging.getLogger(__name__)

TICK_SECONDS = 1.0

Feeds = dict[Source, frozenset[str]]

_KINDS: dict[type, type[Input[Any]]] = {
    RingSpec: RingInput,
    FileSpec: FileInput,
    JournalSpec: JournalInput,
    SyslogSpec: SyslogInput,
    PacketSpec: PacketInput,
}


@dataclass
class _Plan:
    config: Config
    # By jail, and settled at a start or a reload:
    rules: dict[str, JailRules]
    packet_specs: dict[str, tuple[PacketSpec, ...]]
    choices: dict[str, Choice] = field(default_factory=dict)  # by jail
    demands: dict[str, Demand[Any]] = field(default_factory=dict)  # by input
    readers: dict[str, set[str]] = field(default_factory=dict)  # jails by input


class SourceCatalog:
    def __init__(self, config: Config, dry_run: bool = False) -> None:
        """Opens nothing yet. A dry run neither loads nor saves positions."""
        self._position_file = PositionFile(config.locations.state_dir / "positions.json")
        saved = Positions() if dry_run else self._position_file.load()
        if self._position_file.damage:
            _log.warning("%s", self._position_file.damage)
        files = FileFollower(saved.files, saved.searched_ns)
        self._surroundings = Surroundings(dry_run, files, dict(saved.journal_cursors))
        self._plan: _Plan | None = None
        self._inputs: dict[str, Input[Any]] = {}
        self._feeds: Feeds = {}
        # Sources that an engine may be using, and the totals of earlier ones. Replaced as a whole.
        self._counted: tuple[frozenset[Source], dict[str, SourceStats]] = (frozenset(), {})
        self._warnings: list[str] = []

    def apply(self, config: Config, configure: Callable[[Feeds], None]) -> None:
        """Starts, or reloads. If `configure` raises, everything stays as it was."""
        jails = config.jails.values()
        rules = load_all_rules(jails, self._plan.rules if self._plan else {})
        specs = {jail.name: usual_packet_specs(jail, config) for jail in jails}
        plan = self._make_plan(_Plan(config, rules, specs))
        inputs = self._open(plan)
        feeds = _feeds_of(inputs, plan)
        try:
            configure(feeds)
        except BaseException:
            for name in inputs.keys() - self._inputs.keys():
                inputs[name].close()
            raise
        self._commit(plan, inputs)
        self._hand_out(feeds)
        self._maintain()
        self._save()  # or a crash before the first tick would make the new files strangers again

    def tick(self) -> bool:
        """To be called every TICK_SECONDS. True if the engine must be given `feeds()` again."""
        assert self._plan, "apply comes first"
        self._retire_unused()
        plan = self._make_plan(self._plan)
        if (plan.demands, plan.readers) != (self._plan.demands, self._plan.readers):
            self._commit(plan, self._open(plan))
        self._plan = plan
        self._maintain()
        self._save()
        before = self._feeds
        self._hand_out(_feeds_of(self._inputs, plan))
        return self._feeds != before

    def feeds(self) -> Feeds:
        """The jails that each source feeds."""
        return self._feeds

    def stats(self) -> dict[str, SourceStats]:
        """By source name. Counts carry on when a source is opened again."""
        sources, earlier = self._counted
        return _add_stats(earlier, sources)

    def inspection_counts(self) -> dict[str, dict[str, int]]:
        """By source name, for the sources of packets."""
        inputs = self._inputs.items()
        return {name: source.counts() for name, source in inputs if isinstance(source, PacketInput)}

    def source_names(self, jail: str) -> list[str]:
        readers = self._plan.readers if self._plan else {}
        return [name for name, jails in readers.items() if jail in jails]

    def warnings(self) -> list[str]:
        return self._warnings

    def close(self) -> None:
        """Saves the positions, so the engine must have stopped."""
        self._surroundings.files.close()
        for source in self._inputs.values():
            source.close()
        if self._plan:
            self._save(final=True)
        self._plan, self._inputs, self._feeds = None, {}, {}
        self._retire_unused()

    def _make_plan(self, settled: _Plan) -> _Plan:
        config = settled.config
        plan = _Plan(config, settled.rules, settled.packet_specs)
        for jail in config.jails.values():
            specs, catches_up = _with_one_journal(jail.sources), True
            specs += plan.packet_specs[jail.name]
            if not specs and (choice := self._choose(jail, config)):
                plan.choices[jail.name] = choice
                specs, catches_up = [choice.spec], not choice.is_successor
            for spec in specs:
                name = source_name(spec)
                demand = plan.demands.get(name) or Demand(spec, config, 0, catches_up)
                findtime = max(demand.findtime, jail.findtime)
                rules = plan.rules[jail.name] if isinstance(spec, PacketSpec) else None
                plan.demands[name] = Demand(demand.spec, config, findtime, demand.catches_up, rules)
                plan.readers.setdefault(name, set()).add(jail.name)
        for ring in map(RingSpec, config.rings):  # one that no jail reads must not fill up
            plan.demands.setdefault(source_name(ring), Demand(ring, config, 0))
            plan.readers.setdefault(source_name(ring), set())
        return plan

    def _choose(self, jail: Jail, config: Config) -> Choice | None:
        current = self._plan.choices.get(jail.name) if self._plan else None
        return choose(jail.usual_sources, partial(_presence, config), current, time.monotonic())

    def _open(self, plan: _Plan) -> dict[str, Input[Any]]:
        return {
            name: self._inputs.get(name) or _KINDS[type(demand.spec)](demand, self._surroundings)
            for name, demand in plan.demands.items()
        }

    def _commit(self, plan: _Plan, inputs: dict[str, Input[Any]]) -> None:
        for name, source in inputs.items():
            source.commit(plan.demands[name])
        for name in self._inputs.keys() - inputs.keys():
            self._inputs[name].close()
        before = self._plan.choices if self._plan else {}
        for jail, choice in plan.choices.items():
            if jail not in before or before[jail].spec != choice.spec:
                _log.info('jail "%s" reads %s', jail, source_name(choice.spec))
        self._plan, self._inputs = plan, inputs

    def _maintain(self) -> None:
        assert self._plan
        for source in self._inputs.values():
            source.tick()
        warnings = [
            *filter(None, map(self._idleness_of, self._plan.config.jails.values())),
            *(f"{name}: {text}" for name, it in self._inputs.items() for text in it.warnings()),
            *filter(None, [self._position_file.problem]),
        ]
        before, self._warnings = self._warnings, list(map(printable, warnings))
        for warning in self._warnings:
            if warning not in before:
                _log.warning("%s", warning)

    def _idleness_of(self, jail: Jail) -> str | None:
        names = self.source_names(jail.name)
        if jail.counts_bans_of or any(self._inputs[name].is_reading() for name in names):
            return None
        tried = ", ".join(names or map(source_name, jail.usual_sources))
        advice = f"looking for {tried}" if tried else "give it `sources`"
        return f'jail "{jail.name}" has nothing to read, and bans nobody: {advice}'

    def _hand_out(self, feeds: Feeds) -> None:
        sources, earlier = self._counted
        self._feeds, self._counted = feeds, (sources.union(feeds), earlier)

    def _retire_unused(self) -> None:
        """A tick late, when the engine has let go of them and their counts are final."""
        sources, earlier = self._counted
        if unused := sources.difference(self._feeds):
            totals = {
                name: SourceStats(stats.lines, stats.lost, backlog_bytes=0)
                for name, stats in _add_stats(earlier, unused).items()
                if name in self._inputs or not self._plan
            }
            self._counted = (sources - unused, totals)

    def _save(self, final: bool = False) -> None:
        if self._surroundings.dry_run:
            return
        marks, searched_ns = self._surroundings.files.snapshot()
        known = self._surroundings.journal_cursors
        cursors = {name: known[name] for name in self._inputs if name in known}
        self._position_file.save(Positions(marks, cursors, searched_ns), final)


def source_name(spec: SourceSpec) -> str:
    """As in `status` and the metrics."""
    return _KINDS[type(spec)].name_of(spec)


def usual_source(jail: Jail, config: Config) -> SourceSpec | None:
    """The one that a daemon started now would pick. It opens no source."""
    return best_of(jail.usual_sources, partial(_presence, config))


def _presence(config: Config, spec: SourceSpec) -> Presence:
    return _KINDS[type(spec)].presence(spec, config)


def _with_one_journal(specs: Iterable[SourceSpec]) -> list[SourceSpec]:
    """An entry that fits two of a jail's journal sources must count once."""
    others = [spec for spec in specs if not isinstance(spec, JournalSpec)]
    journals = [spec for spec in specs if isinstance(spec, JournalSpec)]
    if not journals:
        return list(others)
    groups = dict.fromkeys(group for spec in journals for group in spec.groups or [()])
    return [*others, JournalSpec(tuple(groups))]


def _feeds_of(inputs: Mapping[str, Input[Any]], plan: _Plan) -> Feeds:
    feeds: Feeds = {}
    for name, jails in plan.readers.items():
        for source in inputs[name].sources():
            feeds[source] = feeds.get(source, frozenset()) | jails
    return feeds


def _add_stats(
    totals: Mapping[str, SourceStats], sources: Iterable[Source]
) -> dict[str, SourceStats]:
    sums = dict(totals)
    for source in sources:
        stats = source.stats()
        if before := sums.get(source.name):
            lost = Counter(before.lost)
            lost.update(stats.lost)
            backlog_bytes = before.backlog_bytes + stats.backlog_bytes
            stats = SourceStats(before.lines + stats.lines, dict(lost), backlog_bytes)
        sums[source.name] = stats
    return dict(sorted(sums.items()))
