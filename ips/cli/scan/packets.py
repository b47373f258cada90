"""`ips scan --pcap`: what a jail would make of captured packets."""

import json
import os
import re
import select
import stat
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click
from msgspec.structs import asdict

from ips.base.addresses import format_network
from ips.base.errors import ConfigError, IpsError
from ips.base.terminal import printable
from ips.cli.display import plural, rough_size, table, tell
from ips.cli.scan import report
from ips.cli.scan.inputs import UnfinishedFile, open_log
from ips.engine.clients import client_of
from ips.engine.failures import Failure
from ips.engine.packets.hits import Hit
from ips.engine.packets.replay import Replay
from ips.engine.scan import Scan
from ips.host.geo import GeoLookup
from ips.host.sandbox.named_files import Opener, without_root
from ips.languages.signatures.variables import variable_problem
from ips.model.config import Config
from ips.model.jail import Jail
from ips.protocol.descriptor import Descriptor
from ips.sources.packets.eve import AlertFormatter
from ips.sources.packets.jail_rules import JailRules, compile_jail_rules
from ips.sources.packets.rule_files import read_rule_files

if TYPE_CHECKING:
    from ips.host.dispatcher import DispatcherProcess
    from ips.sources.packets.gpu import JailGpu

_JAIL_NAME = "signatures"  # of the jail that --rules makes from the config's defaults

_ONLY_LIVE = ("bad_checksums", "alerts_lost", "buffered_bytes")
_LOSSES = {
    "malformed": "malformed packets",
    "truncated": "packets cut short by the capture",
    "midstream_segments": "segments with no handshake, which are not `established` and cannot ban",
    "gaps": "gaps in TCP streams",
    "flow_evictions": "flows evicted (raise max_flows)",
    "buffer_evictions": "buffers evicted (raise reassembly_memory)",
    "datagram_evictions": "incomplete datagrams evicted",
    "match_limits": "matches given up at the work limit",
}


def jail_to_scan(
    config: Config,
    named: Sequence[Jail],
    rule_files: Sequence[str],
    variables: Sequence[str],
    gpu: str | None,
) -> Jail:
    if len(named) > 1:
        raise ConfigError("--pcap takes one --jail")
    jail = named[0] if named else replace(config.defaults, name=_JAIL_NAME)
    given = dict(jail.inspection.variables)
    for setting in variables:
        if not (found := re.fullmatch(r"\$?(\w+)=(.+)", setting)):
            raise ConfigError(f'--var takes NAME=VALUE, not "{printable(setting)}"')
        given[found[1]] = found[2]
    for name in given:
        if problem := variable_problem(name, given):
            raise ConfigError(printable(f"--var {name}: {problem}"))
    inspection = replace(
        jail.inspection,
        rule_files=tuple(rule_files) or jail.inspection.rule_files,
        variables=tuple(given.items()),
        gpu=gpu or jail.inspection.gpu,
    )
    if not inspection:
        raise ConfigError("--pcap needs --rules FILE, or a --jail that inspects packets")
    if inspection.gpu != "never" and not inspection.rule_files:
        raise ConfigError("--gpu searches for the patterns of rules: add --rules FILE")
    return replace(jail, inspection=inspection)


class PacketScan:
    def __init__(
        self,
        jail: Jail,
        rules: JailRules,
        gpu: "JailGpu | None",
        config: Config,
        *,
        writes_events: bool,
    ) -> None:
        self._jail, self._gpu = jail, gpu
        self._writes_events = writes_events
        self._rules = rules
        self._formatter = AlertFormatter(self._rules.book, jail.name)
        self._replay = Replay(self._rules.compiled, jail.inspection)
        self._scan = Scan([jail], ignoreip=config.ignoreip, tracker_bytes=config.tracker_bytes)
        self._alerts: Counter[tuple[int, int, str]] = Counter()
        self._truncated_files = self._damaged_files = 0
        for warning in (*self._rules.remarks(), *self._rules.warnings()):
            tell(f"warning: {warning}")

    def read(self, names: Sequence[str], opener: Opener, alerts: IO[str] | None) -> None:
        more: dict[str, str] = {}
        for name in names:
            more = {"file": name} if len(names) > 1 else {}
            self._take(self._hits_in(name, opener), more, alerts)
        self._take(self._replay.finish(), more, alerts)

    def _hits_in(self, name: str, opener: Opener) -> Iterator[Hit]:
        cut = None
        try:
            with open_log(name, is_text=False, opener=opener) as capture:
                try:
                    yield from self._replay.read(partial(self._read_into, capture.fd))
                except IpsError as error:
                    raise IpsError(f"{printable(name)}: {error}") from None
        except UnfinishedFile as error:
            cut = str(error)
        ending = self._replay.ending
        if ending.is_cut_short and not cut:
            cut = f"{name}: truncated: it ends within a record, at {ending.used_bytes:,}"
        if cut:
            self._truncated_files += 1
            tell(f"warning: {cut}")
        if ending.is_damaged:
            self._damaged_files += 1
            tell(f"warning: {name}: damaged at byte {ending.used_bytes:,}; the rest is not read")
        if ending.unknown_link_packets:
            packets = plural(ending.unknown_link_packets, "packet")
            tell(f"warning: {name}: skipped {packets} of the link type {ending.unknown_link}")

    def _read_into(self, fd: int, buffer: memoryview) -> int:
        select.select([fd], [], [])  # a parent may have made the pipe non-blocking
        if self._gpu:
            if self._gpu.policy.always:  # `auto` begins on the CPU, so a slow start costs no time
                self._gpu.await_start()
            self._replay.set_offload(self._gpu.offload)
        return os.readv(fd, [buffer])

    def _take(self, hits: Iterable[Hit], more: dict[str, str], alerts: IO[str] | None) -> None:
        for hit in hits:
            if hit.is_logged:
                self._alerts[hit.gid, hit.sid, self._formatter.signature(hit).message] += 1
                if alerts:
                    alerts.write(self._formatter.line(hit))
            is_banned = hit.is_failure and self._scan.add_failure(Failure(hit.source, hit.time_ns))
            if self._writes_events:
                self._write_events(hit, is_banned, more)

    def _write_events(self, hit: Hit, is_banned: bool, more: dict[str, str]) -> None:
        seconds, microseconds = divmod(hit.time_ns // 1000, 10**6)
        event = {
            "event": "failure" if hit.is_failure else "alert",
            "packet": hit.packet,
            "jail": self._jail.name,
            "address": str(hit.source),
            "time": hit.time_ns // 1000 / 10**6 if microseconds else seconds,
            "count": int(hit.is_failure),
            "sid": hit.sid,
            "gid": hit.gid,
            **more,
        }
        sys.stdout.write(json.dumps(event) + "\n")
        if is_banned:
            client = format_network(client_of(hit.source, self._jail.ipv6_prefix))
            sys.stdout.write(json.dumps(event | {"event": "ban", "address": client}) + "\n")

    def json_report(self) -> dict[str, object]:
        counts, totals, book = self._replay.counts(), self._scan.totals(), self._rules.book
        return {
            "lines": counts["packets"],
            "failures": totals.failures,
            "bans": totals.bans,
            "clients": totals.offenders,
            **{name: count for name, count in counts.items() if name not in _ONLY_LIVE},
            "truncated_files": self._truncated_files,
            "damaged_files": self._damaged_files,
            "rules": len(book.signatures),
            "rules_skipped": len(book.skipped),
            "rules_broken": len(book.broken),
            "gpu": asdict(self._gpu.status) if self._gpu else None,
        }

    def text_report(self, top: int, geo: GeoLookup | None) -> Iterator[str]:
        counts, totals = self._replay.counts(), self._scan.totals()
        if common := self._alerts.most_common(top or None):
            rows = [(f"{gid}:{sid}", f"{times:,}", text) for (gid, sid, text), times in common]
            yield from (*table(("RULE", "ALERTS", "MESSAGE"), rows, left=(0, 2)), "")
        yield from report.offender_lines(self._scan, top, geo)
        yield (
            f"{plural(counts['packets'], 'packet')}, {plural(counts['alerts'], 'alert')}, "
            f"{plural(totals.failures, 'failure')} from {plural(totals.offenders, 'client')}, "
            f"{plural(totals.bans, 'ban')}."
        )
        if self._rules.book.signatures:
            yield f"{self._rules.book.summary()}."
        if self._gpu and self._gpu.status.state == "ready":
            searched = rough_size(counts["offloaded_bytes"])
            yield f"{self._gpu.status.device} searched {searched} of payload."
        if totals.failures:
            yield report.terms(self._jail)
        if counts["alerts"] > totals.failures and not self._jail.inspection.ban_unverified:
            yield "Only a hit from the client of a completed TCP handshake is a failure."
            yield "Rules whose class is neither an attack nor a scan only alert."

    def warnings(self) -> list[str]:
        counts = self._replay.counts()
        losses = [f"{text}: {counts[name]:,}" for name, text in _LOSSES.items() if counts[name]]
        is_unused = self._gpu and self._gpu.status.state != "ready"
        return [self._gpu.summary(), *losses] if self._gpu and is_unused else losses


def _use_gpu(jail: Jail, rules: JailRules, dispatcher: "DispatcherProcess") -> "JailGpu":
    from ips.sources.packets.gpu import JailGpu, policy_for

    policy = policy_for(jail.inspection.gpu, is_live=False)
    return JailGpu(rules.compiled, policy, lambda: Descriptor(dispatcher.socket.detach()))


def scan_captures(
    jail: Jail, config: Config, names: Sequence[str], alerts_path: Path | None, form: str, top: int
) -> None:
    """`form` is events, json or text."""
    geo = report.open_geo(config.geo) if form == "text" else None
    if str(alerts_path) == "-":
        if form != "text":
            raise ConfigError(f"--{form} and `--alerts -` cannot share standard output")
        form = "alerts"
    elif alerts_path and alerts_path.exists():
        inputs = filter(os.path.exists, [*names, *jail.inspection.rule_files])
        if any(map(alerts_path.samefile, inputs)):
            raise ConfigError(f"--alerts would overwrite {printable(str(alerts_path))}, an input")
    rule_texts = read_rule_files(jail.inspection.rule_files)
    with ExitStack() as stack:
        # To append, so that rules which turn out to be broken do not cost the earlier alerts.
        alerts = stack.enter_context(click.open_file(alerts_path, "a")) if alerts_path else None
        dispatcher = None
        if jail.inspection.gpu != "never":
            from ips.host.dispatcher import DispatcherProcess

            dispatcher = DispatcherProcess()  # now, since the sandbox can start no program
        opener = stack.enter_context(without_root(names))
        rules = compile_jail_rules(jail, rule_texts, is_live=False)
        gpu = None
        if dispatcher:
            gpu = stack.enter_context(closing(_use_gpu(jail, rules, dispatcher)))
        scan = PacketScan(jail, rules, gpu, config, writes_events=form == "events")
        if alerts and form != "alerts" and stat.S_ISREG(os.fstat(alerts.fileno()).st_mode):
            alerts.truncate(0)
        scan.read(names, opener, alerts)
    if form == "json":
        click.echo(json.dumps(scan.json_report()))
    elif form == "text":
        click.echo("\n".join(scan.text_report(top, geo)))
    sys.stdout.flush()
    for warning in scan.warnings():
        tell(f"warning: {warning}")
