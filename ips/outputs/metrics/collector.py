"""The daemon's report as Prometheus metrics. No label holds an address."""

from collections.abc import Iterator

from msgspec.structs import asdict
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from ips.base.terminal import printable
from ips.protocol.status import Report

# Each row: the metric (a counter if it ends in _total), the report's key, and the help text.
_PER_SOURCE = (
    ("ips_lines_total", "lines", "Records read and counted."),
    ("ips_source_backlog_bytes", "backlog_bytes", "Written to the source and not read yet."),
)
_PER_JAIL = (
    ("ips_failures_total", "failures", "Failures found."),
    ("ips_failures_ignored_total", "ignored", "Failures of protected addresses."),
    ("ips_failures_stale_total", "stale", "Failures older than findtime when they were read."),
    ("ips_last_failure_timestamp_seconds", "last_failure", "When the jail last found a failure."),
    ("ips_bans_total", "bans", "Bans made."),
    ("ips_banned", "banned", "Bans in force."),
    ("ips_bans_refused_total", "no_room", "The jail's bans that a full table refused."),
    ("ips_bans_evicted_total", "bans_evicted", "Bans ended early to make room for another jail's."),
    ("ips_ineffective_bans", "ineffective_bans", "Banned clients that go on failing."),
    ("ips_tracked_clients", "tracked", "Clients whose failures are being counted."),
    ("ips_tracker_capacity", "tracker_capacity", "Clients that the jail has room to count."),
    ("ips_tracker_evictions_total", "evictions", "Clients forgotten for lack of room."),
)
_PER_INSPECTION = (
    ("ips_inspection_packets_total", "packets", "Packets captured and inspected."),
    ("ips_inspection_bytes_total", "bytes", "Their bytes."),
    ("ips_inspection_offloaded_bytes_total", "offloaded_bytes", "Payload searched by a GPU."),
    ("ips_inspection_flows_total", "flows", "Flows seen."),
    ("ips_inspection_alerts_total", "alerts", "Alerts raised."),
    ("ips_inspection_buffered_bytes", "buffered_bytes", "Held for reassembly."),
)
_PER_ACTION = (("ips_actions_queued", "queued", "Events that wait for the action."),)
_PER_LIST = (
    ("ips_list_entries", "entries", "Addresses and networks on the list."),
    ("ips_list_age_seconds", "age", "Since the list was last known to be current."),
    ("ips_list_stale", "stale", "1 if the list has missed two renewals."),
    ("ips_list_failing", "failing", "1 if the last attempt to read the list failed."),
)
_SINGLE = {
    "firewall": (
        ("ips_packets_dropped_total", "packets_dropped", "Packets dropped."),
        ("ips_blocklist_packets_dropped_total", "blocklist_packets_dropped", "Of those, listed."),
        ("ips_bytes_dropped_total", "bytes_dropped", "Bytes dropped."),
        ("ips_blocklist_entries", "blocklist_entries", "Addresses and networks on blocklists."),
        ("ips_map_memory_bytes", "memory_bytes", "Memory of the kernel maps."),
    ),
    "bans": (
        ("ips_ban_capacity", "capacity", "max_bans."),
        ("ips_bans_no_room_total", "no_room", "Bans refused because the table was full."),
        ("ips_firewall_errors_total", "write_errors", "Writes that the kernel refused."),
    ),
    "store": (
        ("ips_store_writes_total", "written", "Changes written to the database."),
        ("ips_store_errors_total", "errors", "Failed writes to the database."),
        ("ips_store_backlog", "backlog", "Changes that wait for the database."),
    ),
}
_PER_SHIELD = (
    ("ips_shield_rate", "rate", "Strangers that may come in a second."),
    ("ips_shield_regulars_total", "regulars", "Regulars' packets or new connections."),
    ("ips_shield_strangers_total", "strangers", "Strangers' that were let in."),
    ("ips_shield_dropped_total", "dropped", "Strangers' that were dropped."),
    ("ips_shield_no_room_total", "no_room", "Strangers' that a full table could not note."),
)
_FLEET = (
    ("ips_fleet_connected", "connected", "1 while there is a connection to the broker."),
    ("ips_fleet_caught_up", "caught_up", "1 once the streams have been read to their end."),
    ("ips_fleet_connections_total", "connections", "Connections made to the broker."),
    ("ips_fleet_lag_messages", "lag_messages", "Reports yet to be read."),
    ("ips_fleet_lag_seconds", "lag_seconds", "The age of the last message as it was read."),
    ("ips_fleet_backlog", "backlog", "Bans and unbans that the broker has yet to confirm."),
)
_FLEET_BY_LABEL = (
    ("ips_fleet_sent_total", "sent", "kind", "Published by this host."),
    ("ips_fleet_received_total", "received", "kind", "Read from other hosts."),
    ("ips_fleet_refused_total", "refused", "reason", "Remote bans and messages refused."),
    ("ips_fleet_failures_shed_total", "failures_shed", "reason", "Not counted across hosts."),
)
_ACTION_RESULTS = ("done", "failed", "dropped")

Samples = dict[tuple[str, ...], float | None]


def render(report: Report) -> bytes:
    registry = CollectorRegistry()
    registry.register(_ReportCollector(report))
    return generate_latest(registry)


class _ReportCollector(Collector):
    def __init__(self, report: Report) -> None:
        self._report = report

    def collect(self) -> Iterator[Metric]:
        yield from self._tabled()
        yield from self._losses()
        yield from self._inspection()
        yield from self._state()
        yield from self._fleet()
        yield from self._shield()
        latency = self._report.ban_latency
        buckets = [(str(bound), count) for bound, count in latency.buckets]
        yield HistogramMetricFamily(
            "ips_ban_latency_seconds",
            "From the deciding record until the ban is in the kernel.",
            buckets=[*buckets, ("+Inf", latency.count)],
            sum_value=latency.sum,
        )

    def _tabled(self) -> Iterator[Metric]:
        for label, rows in ("source", _PER_SOURCE), ("jail", _PER_JAIL), ("action", _PER_ACTION):
            entries = getattr(self._report, f"{label}s").items()
            for name, key, text in rows:
                yield _family(
                    name, text, [label], {(of,): getattr(entry, key) for of, entry in entries}
                )
        for name, key, text in _PER_LIST:
            lists: Samples = {(e.role, e.name): getattr(e, key) for e in self._report.lists}
            yield _family(name, text, ["role", "list"], lists)
        for section, singles in _SINGLE.items():
            for name, key, text in singles:
                yield _family(name, text, [], {(): getattr(getattr(self._report, section), key)})

    def _losses(self) -> Iterator[Metric]:
        lost: Samples = {
            (name, reason): count
            for name, source in self._report.sources.items()
            for reason, count in source.lost.items()
        }
        yield _family("ips_lines_lost_total", "Records lost.", ["source", "reason"], lost)
        shed: Samples = {(what,): count for what, count in asdict(self._report.shed).items()}
        yield _family("ips_shed_total", "Given up to keep banning at full speed.", ["what"], shed)
        results: Samples = {
            (name, result): getattr(action, result)
            for name, action in self._report.actions.items()
            for result in _ACTION_RESULTS
        }
        yield _family("ips_actions_total", "Events, by their fate.", ["action", "result"], results)

    def _inspection(self) -> Iterator[Metric]:
        sources = {name: dict(counts) for name, counts in self._report.inspection.items()}
        for name, key, text in _PER_INSPECTION:
            yield _family(name, text, ["source"], {(of,): sources[of].pop(key) for of in sources})
        rest: Samples = {(of, kind): n for of in sources for kind, n in sources[of].items()}
        text = "Odd packets, and what inspection had to give up."
        yield _family("ips_inspection_events_total", text, ["source", "kind"], rest)
        gpus: Samples = {(of, it.device or "", it.state): 1 for of, it in self._report.gpus.items()}
        text = "Always 1. The labels name the device that a source's jail has asked for."
        yield _family("ips_inspection_gpu_info", text, ["source", "device", "state"], gpus)

    def _fleet(self) -> Iterator[Metric]:
        fleet = asdict(self._report.fleet) if self._report.fleet else {}
        for name, key, text in _FLEET:
            yield _family(name, text, [], {(): fleet.get(key)})
        for name, key, label, text in _FLEET_BY_LABEL:
            yield _family(name, text, [label], {(of,): n for of, n in fleet.get(key, {}).items()})

    def _shield(self) -> Iterator[Metric]:
        shield = asdict(self._report.shield) if self._report.shield else {}
        ports = shield.get("ports", {}).items()
        for name, key, text in _PER_SHIELD:
            yield _family(name, text, ["port"], {(of,): getattr(each, key) for of, each in ports})
        up: Samples = {(of,): each.up_since is not None for of, each in ports}
        yield _family("ips_shield_up", "1 while it drops strangers.", ["port"], up)
        yield _family("ips_shield_clients", "Regulars known.", [], {(): shield.get("regulars")})
        yield _family("ips_shield_capacity", "Room for them.", [], {(): shield.get("capacity")})

    def _state(self) -> Iterator[Metric]:
        report = self._report
        attached: Samples = dict.fromkeys(report.interfaces.items(), 1)
        yield _family("ips_interface_attached", "1 for each.", ["interface", "mode"], attached)
        yield _family("ips_warnings", "As in `ips status`.", [], {(): len(report.warnings)})
        yield _family("ips_build_info", "Always 1.", ["version"], {(report.version,): 1})


def _family(name: str, text: str, labels: list[str], samples: Samples) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(name, text, labels=labels)
    for values, value in samples.items():
        if value is not None:
            family.add_metric([printable(label) for label in values], value)
    return family
