"""The daemon's report: what `ips status --json` prints, and what the metrics are made of.

Give a new field a default. After an upgrade, commands talk to the old daemon until it is restarted.
"""

from typing import Annotated

from msgspec import Meta, Struct

from ips.protocol.control import Seconds, UnixTime
from ips.protocol.request import OptionalText, Request
from ips.protocol.shield import ShieldReport

MAX_OFFENDERS = 1000


class Firewall(Struct):
    backend: str | None
    reason: str | None
    packets_dropped: int
    blocklist_packets_dropped: int
    bytes_dropped: int
    memory_bytes: int | None
    blocklist_entries: int


class Bans(Struct):
    active: int
    capacity: Annotated[int, Meta(gt=0)]
    no_room: int
    write_errors: int


class Latency(Struct):
    buckets: list[tuple[float, int]]  # seconds, and how many bans took no longer
    count: int
    sum: float


class Jail(Struct, kw_only=True):
    """The settings are None for `manual`, and for a jail that has left the config."""

    banned: int
    bans: int
    no_room: int = 0
    bans_evicted: int = 0
    failures: int
    ignored: int
    stale: int
    last_failure: UnixTime | None
    tracked: int
    tracker_capacity: int
    evictions: int
    ineffective_bans: int = 0
    maxretry: int | None
    findtime: Seconds | None
    bantime: Seconds | None
    ports: list[str]
    sources: list[str]
    uptime: Seconds | None = None


class Source(Struct):
    lines: int
    lost: dict[str, int]  # by reason
    backlog_bytes: int


class Gpu(Struct, frozen=True):
    state: str = "starting"  # then ready, slower or failed
    device: str | None = None
    speed: float | None = None  # in the trial of `auto`, as a multiple of Hyperscan's


class Action(Struct):
    done: int
    failed: int
    dropped: int
    queued: int
    last_error: str | None


class AddressList(Struct):
    role: str  # blocklist or allowlist
    name: str
    entries: int
    age: Seconds | None  # since it was last known to be current; None: it never was
    stale: bool
    failing: bool


class Store(Struct):
    written: int
    errors: int
    backlog: int


class Shed(Struct):
    events: int
    evidence: int
    log_lines: int


class Fleet(Struct):
    name: str
    connected: bool
    server: str | None
    caught_up: bool
    connections: int
    lag_messages: int
    lag_seconds: Seconds
    backlog: int
    sent: dict[str, int]  # by kind
    received: dict[str, int]
    refused: dict[str, int]  # by reason
    failures_shed: dict[str, int]


class Offender(Struct):
    address: str
    jail: str
    failures: int


class Sandbox(Struct):
    """The daemon's own process, and what confines it."""

    pid: int
    user: str
    uid: int
    seccomp: bool
    landlock_abi: int  # 0 without Landlock
    tcp_ports: list[int]  # those that it may connect to
    gaps: list[str]  # what could not be applied, and why


class Report(Struct, kw_only=True):
    version: str
    pid: int
    time: UnixTime
    uptime: Seconds
    dry_run: bool
    config_files: list[str]
    workers: int
    interfaces: dict[str, str]  # how the firewall is attached to each
    firewall: Firewall
    bans: Bans
    ban_latency: Latency
    jails: dict[str, Jail]
    sources: dict[str, Source]
    inspection: dict[str, dict[str, int]]  # the packet inspector's counters, by source
    actions: dict[str, Action]
    store: Store
    shed: Shed
    fleet: Fleet | None
    sandbox: Sandbox | None = None  # None from a daemon of an earlier release
    shield: ShieldReport | None = None
    gpus: dict[str, Gpu] = {}  # by source, for the jails that ask for one
    lists: list[AddressList] = []
    allowances: int = 0  # of `ips allow`
    offenders: list[Offender]
    warnings: list[str]


class Status(Request[Report]):
    command = "status"

    jail: OptionalText = None
    offenders: Annotated[
        int, Meta(ge=0, le=MAX_OFFENDERS), f"a whole number from 0 to {MAX_OFFENDERS}"
    ] = 0
