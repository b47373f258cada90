"""Every source that the config names: opened, retried, handed to the engine and closed.

`stats` and `warnings` may be called from any thread; the rest from one at a time.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from ips.base import clock
from ips.base.terminal import printable
from ips.engine.convert import to_ns
from ips.engine.listener import ListenedSource, Listener, Listenings
from ips.engine.source import Source, SourceStats
from ips.model.config import Config
from ips.model.jail import Jail
from ips.model.source import ContainerSpec, SourceSpec
from ips.protocol.requests import Root
from ips.protocol.sources import (
    FindDevice,
    FindPresence,
    Implied,
    IsNamedByService,
    ListImplied,
    Presence,
)
from ips.protocol.status import Gpu
from ips.sources.choice import Choice
from ips.sources.held import forget_held, load_held, save_held
from ips.sources.inputs import Demand, Input, Inputs, Surroundings, inputs_type
from ips.sources.positions import PositionFile, Positions
from ips.sources.usual import candidates, implied_kinds, kinds_in, named_sources, split_usual

_log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
# Each request wakes the root process, so what can wait is asked only at every fifth tick.
_TICKS_PER_REVIEW = 5

Feeds = dict[Source, frozenset[str]]


@dataclass
class _Plan:
    config: Config
    implied: Implied
    choices: dict[str, Choice] = field(default_factory=dict)  # by jail
    demands: dict[str, Demand[Any]] = field(default_factory=dict)  # by input
    readers: dict[str, set[str]] = field(default_factory=dict)  # jails by input
    shown: dict[str, list[str]] = field(default_factory=dict)  # inputs by jail, as in `status`
    # Usual sources that no jail has chosen. They are read, but nobody misses them.
    unchosen: set[str] = field(default_factory=set)


class SourceCatalog:
    def __init__(self, config: Config, root: Root, dry_run: bool = False) -> None:
        """Opens nothing yet. A dry run neither loads nor saves positions."""
        self._root, self._dry_run = root, dry_run
        self._position_file = PositionFile(config.locations.state_dir / "positions.json")
        self._held_path = config.locations.state_dir / "held.json"
        saved = Positions()
        if not dry_run:
            saved = self._position_file.load(cache(lambda log: root.ask(FindDevice(log))))
        if self._position_file.damage:
            _log.warning("%s", self._position_file.damage)
        self._surroundings = Surroundings(root, dry_run, config.locations.state_dir, saved)
        self._kinds: dict[type[SourceSpec], Inputs[Any]] = {}
        self._plan: _Plan | None = None
        self._inputs: dict[str, Input[Any]] = {}
        self._feeds: Feeds = {}  # as the engine has them
        self._configure: Callable[[Feeds], None] | None = None
        self._refusal: str | None = None  # why the engine has not taken the latest feeds
        self._starts: dict[str, float] = {}  # by jail, in monotonic seconds
        # Sources that an engine may be using, and the totals of earlier ones. Replaced as a whole.
        self._counted: tuple[frozenset[Source], dict[str, SourceStats]] = (frozenset(), {})
        self._warnings: list[str] = []
        self._ticks = 0

    def apply(self, config: Config, configure: Callable[[Feeds], None]) -> None:
        """Starts, or reloads. If `configure` raises, everything stays as it was.

        `tick` calls `configure` again whenever the feeds change.
        """
        for kind in kinds_in(config):
            self._inputs_of(kind)
        for of_kind in self._kinds.values():
            of_kind.prepare(config)
        implied = self._implied(config)
        choices = {
            jail.name: self._choice_for(jail, usual)
            for jail in config.jails.values()
            if not (jail.sources or jail.inspection) and (usual := candidates(jail, self._presence))
        }
        plan = _make_plan(_Plan(config, implied, choices))
        inputs = self._open(plan)
        try:
            feeds = self._feeds_of(inputs, plan)
            configure(feeds)
        except BaseException:
            for source in set(inputs.values()).difference(self._inputs.values()):
                source.close()
            raise
        self._configure, self._refusal = configure, None
        self._starts = {name: self._starts.get(name, time.monotonic()) for name in config.jails}
        self._hand_out(feeds)
        self._take_over_held(choices)
        for of_kind in self._kinds.values():
            of_kind.commit()
        self._commit(plan, inputs)
        self._maintain(is_review=True)
        self._save()  # or a crash before the first tick would make the new files strangers again

    def tick(self) -> None:
        """To be called every TICK_SECONDS."""
        assert self._plan, "apply comes first"
        self._retire_unused()
        config = self._plan.config
        self._ticks += 1
        is_review = self._ticks % _TICKS_PER_REVIEW == 0
        presence = cache(self._presence_of_open)
        for name, choice in self._plan.choices.items():
            choice.tick(presence, to_ns(config.jails[name].findtime), clock.now_ns(), is_review)
        awaits_container = any(type(it.spec) is ContainerSpec for it in self._plan.demands.values())
        implied = self._implied(config) if is_review or awaits_container else self._plan.implied
        plan = _make_plan(replace(self._plan, implied=implied))
        if plan != self._plan:
            self._commit(plan, self._open(plan))
        self._maintain(is_review)
        self._save()

    def feeds(self) -> Feeds:
        """The jails that each source feeds."""
        return self._feeds

    def stats(self) -> dict[str, SourceStats]:
        """By source name. Counts carry on when a source is opened again."""
        sources, earlier = self._counted
        unchosen = self._plan.unchosen if self._plan else ()
        stats = _add_stats(earlier, sources)
        return {name: stats[name] for name in stats if name not in unchosen}

    def inspection_counts(self) -> dict[str, dict[str, int]]:
        """By source name, for the sources of packets."""
        counted = ((name, source.counts()) for name, source in self._inputs.items())
        return {name: counts for name, counts in counted if counts is not None}

    def gpus(self) -> dict[str, Gpu]:
        """By source name."""
        return {name: gpu for name, source in self._inputs.items() if (gpu := source.gpu())}

    def source_names(self, jail: str) -> list[str]:
        return list(self._plan.shown.get(jail, ())) if self._plan else []

    def jail_uptime(self, jail: str) -> float:
        """In seconds. A reload may have added it long after the start."""
        now = time.monotonic()
        return now - self._starts.get(jail, now)

    def warnings(self) -> list[str]:
        return self._warnings

    def positions_are_saved(self) -> bool:
        return not self._position_file.problem

    def close(self) -> None:
        """Saves the positions, so the engine must have stopped."""
        for of_kind in self._kinds.values():
            of_kind.stop()
        for source in self._inputs.values():
            source.close()
        if self._plan:
            self._save(final=True)
        if self._plan and not self._dry_run and self.positions_are_saved():
            save_held(self._held_path, {name: it.held() for name, it in self._plan.choices.items()})
        self._plan, self._inputs, self._feeds = None, {}, {}
        self._retire_unused()

    def _implied(self, config: Config) -> Implied:
        return self._root.ask(ListImplied()) if implied_kinds(config) else {}

    def _choice_for(self, jail: Jail, usual: tuple[SourceSpec, ...]) -> Choice:
        kept = self._plan.choices.get(jail.name) if self._plan else None
        if kept and (kept.jail.filter, kept.candidates) == (jail.filter, usual):
            return kept
        witnesses = {spec: self._kinds[type(spec)].witness(spec) for spec in usual}
        return Choice(jail, witnesses, self._presence, partial(self._is_named, jail.name))

    def _take_over_held(self, choices: Mapping[str, Choice]) -> None:
        """From the choices that a reload replaces, or from the last daemon."""
        if self._plan:
            held = {
                jail: earlier.held()
                for jail, earlier in self._plan.choices.items()
                if earlier is not choices.get(jail)
            }
        elif not self._dry_run:
            held = load_held(self._held_path)
            forget_held(self._held_path)
        else:
            return
        for jail in held.keys() & choices.keys():
            choices[jail].hold(held[jail])

    def _presence(self, spec: SourceSpec) -> Presence:
        return self._root.ask(FindPresence(spec.source_name))

    def _presence_of_open(self, spec: SourceSpec) -> Presence:
        is_reading = self._inputs[spec.source_name].is_reading()
        return self._presence(spec) if is_reading else Presence.ABSENT

    def _is_named(self, jail: str, spec: SourceSpec) -> bool | None:
        return self._root.ask(IsNamedByService(spec.source_name, jail))

    def _open(self, plan: _Plan) -> dict[str, Input[Any]]:
        """A container that is made anew keeps its name, and has another log."""
        kept = {(name, it.demand.spec.subject): it for name, it in self._inputs.items()}
        return {
            name: kept.get((name, it.spec.subject)) or self._inputs_of(type(it.spec)).new(it)
            for name, it in plan.demands.items()
        }

    def _inputs_of(self, kind: type[SourceSpec]) -> Inputs[Any]:
        if kind not in self._kinds:
            self._kinds[kind] = inputs_type(kind)(self._surroundings)
        return self._kinds[kind]

    def _commit(self, plan: _Plan, inputs: dict[str, Input[Any]]) -> None:
        ended = [source for name, source in self._inputs.items() if source is not inputs.get(name)]
        for source in ended:
            if source.demand.spec.container:  # if it was renamed, a new input has the same log
                source.close()
        for name, source in inputs.items():
            source.commit(plan.demands[name])
        for source in ended:
            if not source.demand.spec.container:
                source.close()
        before = self._plan.shown if self._plan else {}
        for jail in plan.choices:
            if plan.shown[jail] and plan.shown[jail] != before.get(jail):
                _log.info('jail "%s" reads %s', jail, ", ".join(plan.shown[jail]))
        self._plan, self._inputs = plan, inputs

    def _maintain(self, is_review: bool) -> None:
        assert self._plan
        for source in self._inputs.values():
            if is_review or source.is_reading() or source.name not in self._plan.unchosen:
                source.tick()
        self._feed_engine()
        chosen = (it for it in self._inputs.values() if it.name not in self._plan.unchosen)
        warnings = [
            *filter(None, map(self._idleness_of, self._plan.config.jails.values())),
            *(f"{it.name}: {text}" for it in chosen for text in it.warnings()),
            *(text for of_kind in self._kinds.values() for text in of_kind.warnings()),
            *(text for choice in self._plan.choices.values() for text in choice.warnings()),
            *filter(None, [self._refusal, self._position_file.problem]),
        ]
        before, self._warnings = self._warnings, list(map(printable, warnings))
        for warning in self._warnings:
            if warning not in before:
                _log.warning("%s", warning)

    def _idleness_of(self, jail: Jail) -> str | None:
        names = self.source_names(jail.name)
        if jail.counts_bans_of or any(self._inputs[name].is_reading() for name in names):
            return None
        tried = ", ".join(names or (spec.source_name for spec in split_usual(jail)[0]))
        advice = f"looking for {tried}" if tried else "give it `sources`"
        return f'jail "{jail.name}" has nothing to read, and bans nobody: {advice}'

    def _feed_engine(self) -> None:
        """Feeds count as handed out only once the engine has them, so a refusal is tried again."""
        assert self._plan
        assert self._configure
        try:
            if (feeds := self._feeds_of(self._inputs, self._plan)) != self._feeds:
                self._configure(feeds)
                self._hand_out(feeds)
        except Exception as error:
            self._refusal = f"new or reopened sources are not being read yet: {error}"
        else:
            self._refusal = None

    def _feeds_of(self, inputs: Mapping[str, Input[Any]], plan: _Plan) -> Feeds:
        feeds: Feeds = {}
        for name, jails in plan.readers.items():
            for source in inputs[name].sources():
                feeds[source] = feeds.get(source, frozenset()) | jails
        listenings: dict[Source, set[tuple[Listener, bool]]] = {}
        for jail, choice in plan.choices.items():
            feeds |= dict.fromkeys(choice.replays.values(), frozenset([jail]))
            for spec, listener in choice.listeners.items():
                for source in inputs[spec.source_name].sources():
                    listenings.setdefault(source, set()).add((listener, jail in feeds[source]))
        for source, listening in listenings.items():
            feeds[self._listened(source, frozenset(listening))] = feeds[source]
            del feeds[source]
        return feeds

    def _listened(self, inner: Source, listenings: Listenings) -> ListenedSource:
        in_use = (source for source in self._feeds if isinstance(source, ListenedSource))
        same = (it for it in in_use if (it.inner, it.listenings) == (inner, listenings))
        return next(same, None) or ListenedSource(inner, listenings)

    def _hand_out(self, feeds: Feeds) -> None:
        sources, earlier = self._counted
        self._feeds, self._counted = feeds, (sources | _sources_in(feeds), earlier)

    def _retire_unused(self) -> None:
        """A tick late, when the engine has let go of them and their counts are final."""
        sources, earlier = self._counted
        if unused := sources - _sources_in(self._feeds):
            totals = {
                name: SourceStats(stats.lines, stats.lost, backlog_bytes=0)
                for name, stats in _add_stats(earlier, unused).items()
                if name in self._inputs or not self._plan
            }
            self._counted = (sources - unused, totals)

    def _save(self, final: bool = False) -> None:
        if self._dry_run:
            return
        positions = self._surroundings.saved
        for of_kind in self._kinds.values():
            positions = of_kind.with_progress(positions)
        known = positions.journal_cursors
        cursors = {name: known[name] for name in self._inputs if name in known}
        self._position_file.save(replace(positions, journal_cursors=cursors), final)


def _make_plan(settled: _Plan) -> _Plan:
    config = settled.config
    plan = _Plan(config, settled.implied, settled.choices)
    for jail in config.jails.values():
        counted = watched = [*named_sources(jail), *plan.implied.get(jail.name, ())]
        shown = [spec for spec in counted if not (spec.container and spec.beside)]
        if choice := plan.choices.get(jail.name):
            beside = split_usual(jail)[1]
            shown = [choice.current, *shown] if choice.current else shown
            watched = [*choice.candidates, *beside, *counted]
            counted = [*filter(None, [choice.direct]), *beside, *counted]
        for spec in watched:
            name = spec.source_name
            demand = plan.demands.get(name) or Demand(spec, config, 0)
            plan.demands[name] = replace(demand, findtime=max(demand.findtime, jail.findtime))
            plan.readers.setdefault(name, set()).update([jail.name] if spec in counted else [])
        plan.shown[jail.name] = list(dict.fromkeys(spec.source_name for spec in shown))
    plan.unchosen = set(plan.demands).difference(*plan.shown.values())
    for spec in plan.implied.get("", ()):
        plan.demands.setdefault(spec.source_name, Demand(spec, config, 0))
        plan.readers.setdefault(spec.source_name, set())
    return plan


def _sources_in(feeds: Feeds) -> frozenset[Source]:
    return frozenset(feeds).union(it.inner for it in feeds if isinstance(it, ListenedSource))


def _add_stats(
    totals: Mapping[str, SourceStats], sources: Iterable[Source]
) -> dict[str, SourceStats]:
    sums = dict(totals)
    for source in sources:
        stats = source.stats()
        for name in source.shown_as:
            before = sums.get(name) or SourceStats(0, {}, 0)
            lost = Counter(before.lost)
            lost.update(stats.lost)
            backlog_bytes = before.backlog_bytes + stats.backlog_bytes
            sums[name] = SourceStats(before.lines + stats.lines, dict(lost), backlog_bytes)
    return dict(sorted(sums.items()))
