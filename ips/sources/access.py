"""Answers the daemon's requests about sources, in the root process.

A request names a source, and never says what to open. That comes from the config which this
process has read itself, and a name that is not in it is refused.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import is_
from typing import TYPE_CHECKING, Any, cast

from ips.base.errors import IpsError
from ips.model.config import Config
from ips.model.source import FileSpec, JournalSpec, PacketSpec, SourceSpec
from ips.protocol import sources as asked
from ips.protocol.descriptor import Descriptor
from ips.protocol.requests import Row
from ips.sources.kind import Kind, Kinds, Site
from ips.sources.usual import implied_kinds, kinds_in, possible_sources

if TYPE_CHECKING:
    from ips.sources.files.kind import FileKind
    from ips.sources.journal.kind import JournalKind
    from ips.sources.packets.kind import PacketKind

_Configured = dict[str, tuple[SourceSpec, Config]]  # by the source's name


class SourceAccess:
    def __init__(self, configs: Callable[[], Sequence[Config]], site: Site) -> None:
        """`configs` gives the one in force and then, during a reload, the new one."""
        self._configs = configs
        self._kinds = Kinds(site)
        self._named: tuple[Sequence[Config], _Configured] = ((), {})
        self._listed: tuple[Config | None, asked.Implied] = (None, {})
        self._changing = threading.Lock()  # held while a kind makes or removes anything

    def rows(self) -> list[Row]:
        return [
            asked.ListImplied.granted_by(self._list_implied),
            asked.FindPresence.granted_by(self._find_presence),
            asked.IsNamedByService.granted_by(self._is_named_by_service),
            asked.OpenSource.granted_by(self._open),
            asked.CheckSource.granted_by(self._check),
            asked.SearchLogs.granted_by(self._search_logs),
            asked.OpenLog.granted_by(lambda it: self._files.open_log(it.identity, self._globs())),
            asked.WatchLog.granted_by(lambda it: self._files.watch(it.log, it.watcher, it.once)),
            asked.HasWriter.granted_by(lambda it: self._files.has_writer(it.log)),
            asked.FindDevice.granted_by(lambda it: self._files.device_of(it.path)),
            asked.OpenJournal.granted_by(self._open_journal),
            asked.OpenJournalHistory.granted_by(self._open_journal_history),
            asked.SyslogReachesJournal.granted_by(self._syslog_reaches_journal),
            asked.ReadRuleFiles.granted_by(self._read_rule_files),
            asked.StartDispatcher.granted_by(self._start_dispatcher),
            asked.OpenAlertFile.granted_by(self._open_alert_file),
        ]

    def tick(self) -> None:
        with self._changing:
            specs = [spec for spec, _ in self._named_sources().values()]
            for spec_type, kind in list(self._kinds.items()):
                kind.keep_only(spec for spec in specs if type(spec) is spec_type)

    def close(self) -> None:
        with self._changing:
            for kind in list(self._kinds.values()):
                kind.keep_only(())

    def _named_sources(self) -> _Configured:
        configs, (indexed, named) = self._configs(), self._named
        if len(configs) != len(indexed) or not all(map(is_, configs, indexed)):
            jails = [(jail, config) for config in configs for jail in config.jails.values()]
            named = {
                it.source_name: (it, of) for jail, of in jails for it in possible_sources(jail)
            }
            self._named = configs, named
        return named

    def _implied(self, config: Config) -> asked.Implied:
        implied: asked.Implied = {}
        for spec_type in implied_kinds(config):
            for jail, specs in self._kinds[spec_type].implied(config).items():
                implied[jail] = implied.get(jail, ()) + specs
        return implied

    def _list_implied(self, _: asked.ListImplied) -> asked.Implied:
        config = self._configs()[-1]
        self._listed = listed = config, self._implied(config)
        return listed[1]

    def _implied_sources(self) -> Iterator[tuple[SourceSpec, Config]]:
        """As the daemon was last told of them, so that one which has just gone is no error."""
        listed_for, listed = self._listed
        for config in reversed(self._configs()):
            for specs in (listed if config is listed_for else self._implied(config)).values():
                yield from ((spec, config) for spec in specs)

    def _look_up(self, source: str, only: type | None = None) -> tuple[Any, Any, Config]:
        """Its kind, its spec, and the latest config that has it."""
        implied = (it for it in self._implied_sources() if it[0].source_name == source)
        found = self._named_sources().get(source) or next(implied, None)
        if not found or only not in (None, type(found[0])):
            raise IpsError("the config has no such source")
        return self._kinds[type(found[0])], *found

    @contextmanager
    def _using(self, source: str) -> Iterator[tuple[Kind[Any], SourceSpec, Config]]:
        with self._changing:
            yield self._look_up(source)

    def _find_presence(self, request: asked.FindPresence) -> asked.Presence:
        kind, spec, config = self._look_up(request.source)
        return cast("Kind[Any]", kind).presence(spec, config)

    def _is_named_by_service(self, request: asked.IsNamedByService) -> bool | None:
        """Two jails may read one file, each with its own service's settings."""
        for config in reversed(self._configs()):
            jail = config.jails.get(request.jail)
            for spec in jail.usual_sources if jail else ():
                if spec.source_name == request.source:
                    return self._kinds[type(spec)].is_named_by_service(spec)
        raise IpsError("the config has no such source")

    def _open(self, request: asked.OpenSource) -> asked.OpenedSource:
        with self._using(request.source) as (kind, spec, config):
            return kind.open(spec, config, request.is_damaged)

    def _check(self, request: asked.CheckSource) -> asked.SourceState:
        with self._using(request.source) as (kind, spec, config):
            return kind.check(spec, config)

    @property
    def _files(self) -> "FileKind":
        return cast("FileKind", self._kinds[FileSpec])

    def _globs(self) -> frozenset[str]:
        specs = (spec for spec, _ in (*self._named_sources().values(), *self._implied_sources()))
        return frozenset(spec.subject for spec in specs if type(spec) is FileSpec)

    def _search_logs(self, request: asked.SearchLogs) -> asked.Findings:
        """A glob that a reload has just removed finds nothing, and spoils no other's search."""
        globs, runtime_dir = request.globs & self._globs(), self._configs()[0].locations.runtime_dir
        return self._files.search(globs, request.earlier_logs, request.watcher, runtime_dir)

    def _open_journal(self, request: asked.OpenJournal) -> asked.JournalFiles:
        kind, spec, config = self._look_up(request.source, JournalSpec)
        return cast("JournalKind", kind).open_recent(spec, config, request.watcher)

    def _open_journal_history(self, request: asked.OpenJournalHistory) -> asked.JournalFiles:
        kind, spec, config = self._look_up(request.source, JournalSpec)
        return cast("JournalKind", kind).open_history(spec, config)

    def _syslog_reaches_journal(self, request: asked.SyslogReachesJournal) -> bool:
        kind, _, _ = self._look_up(request.source, JournalSpec)
        return cast("JournalKind", kind).syslog_reaches_journal()

    def _read_rule_files(self, request: asked.ReadRuleFiles) -> asked.RuleFiles:
        config = self._configs()[-1]
        if request.jail not in config.jails or PacketSpec not in kinds_in(config):
            raise IpsError("the config has no such jail")
        return cast("PacketKind", self._kinds[PacketSpec]).rule_files(config.jails[request.jail])

    def _start_dispatcher(self, request: asked.StartDispatcher) -> Descriptor:
        jails = (config.jails.get(request.jail) for config in self._configs())
        if not any(jail and jail.inspection.gpu != "never" for jail in jails):
            raise IpsError("the config has no such jail with a GPU")
        with self._changing:
            return cast("PacketKind", self._kinds[PacketSpec]).start_dispatcher(request.jail)

    def _open_alert_file(self, request: asked.OpenAlertFile) -> Descriptor:
        kind, _, config = self._look_up(request.source, PacketSpec)
        with self._changing:
            return cast("PacketKind", kind).open_alert_file(config)
