"""A jail as plain values. Durations are seconds."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

from ips.base.addresses import Network
from ips.model.service import Service
from ips.model.source import ContainerSpec, SourceSpec

ALL_JAILS = ("all",)  # in `counts_bans_of`: every jail that drops traffic, and counts no bans

# What a pattern can test in an access log's line.
REQUEST_FIELDS = (
    *("client", "method", "status", "path", "query", "host"),
    *("user", "referrer", "agent", "forwarded", "target"),
)
MAX_DISTINCT = 1000  # `maxretry` beside `distinct`: each value takes room for each client


class Role(Enum):
    """How a line counts, given the other lines of its connection.

    A connection is an address together with the line's pid or, where the line has none, with what
    the pattern's group `connection` captured.
    """

    FAILURE = "failure"  # counts, unless a `first` line has counted for it
    FIRST = "first"  # counts at once, in place of the connection's next failure
    ONCE = "once"  # counts only if the connection has not counted yet
    LAST = "last"  # the same, and ends the connection
    # For a client that tries twice, in two connections. Its lines have the same address and user.
    PAIRED = "paired"  # counts, unless it follows a `paired` line that counted within a second
    FALLBACK = "fallback"  # never counts, and makes the next `paired` line count
    SUCCESS = "success"  # a good login: the role of every rule in `Filter.successes`


class Dialect(Enum):
    NATIVE = "native"  # PCRE2, on the message
    FAIL2BAN = "fail2ban"  # Python's syntax and Fail2Ban's tags, on the line without its stamp


@dataclass(frozen=True)
class Pattern:
    regex: str
    json_field: str | None = None  # a dotted path
    origin: str = field(default="", compare=False)  # `ips.yaml:12`, for errors
    request_field: str | None = None  # with neither field, it tests the whole message
    also: tuple[tuple[str, str], ...] = ()  # in `Filter.ignore`: further fields, and their patterns

    @property
    def tested_field(self) -> str | None:
        return self.json_field or self.request_field

    def with_further_fields(self) -> tuple["Pattern", ...]:
        """All must match."""
        further = (
            Pattern(regex, self.json_field and name, self.origin, self.request_field and name)
            for name, regex in self.also
        )
        return self, *further


@dataclass(frozen=True)
class Rule:
    """Matches when all its patterns do. One of them holds `<HOST>`, unless they test a request."""

    patterns: tuple[Pattern, ...]
    role: Role = Role.FAILURE
    tentative: bool = False  # honest clients cause this failure too, just before they log in

    @property
    def tests_request(self) -> bool:
        return self.patterns[0].request_field is not None


@dataclass(frozen=True)
class Quote:
    """An entry that holds a client's text unescaped, so that its newlines make further lines.

    `<HOST>` in either pattern is the client who caused the entry.
    """

    start: Pattern  # its first message, up to the client's text
    end: Pattern | None = None  # what follows that text; None: any line can be the last
    max_length: int | None = None  # of that text, in characters
    cut_bytes: int | None = None  # the service cuts an entry here, and `end` with it
    is_failure: bool = False  # its last line counts, even where no rule takes it
    relayed_only: bool = False  # only in a container's log, the journal or a ring
    traefik_only: bool = False  # only in a source that has lines of Traefik's common format


@dataclass(frozen=True)
class Filter:
    """Which lines are failures, and whose. The first rule that matches decides."""

    rules: tuple[Rule, ...] = ()
    ignore: tuple[Pattern, ...] = ()
    programs: tuple[str, ...] = ()  # `*` stands for any text: `postfix/*`
    dialect: Dialect = Dialect.NATIVE
    successes: tuple[Rule, ...] = ()  # tried only on a line that none of `rules` takes
    quotes: tuple[Quote, ...] = ()
    distinct: str | None = None  # failures with the same text in this group or field count once
    date_patterns: tuple[Pattern, ...] = ()  # none: the usual forms
    zone_seconds: int | None = None  # east of UTC, for stamps that name no zone; None: local
    # In Fail2Ban's dialect, where each rule is one plain pattern:
    prefix: Pattern | None = None  # must match first, and may say what the rules see
    max_lines: int = 1  # how many of the latest lines the rules see at once

    @property
    def all_rules(self) -> tuple[Rule, ...]:
        """As the engine numbers them."""
        return self.rules + self.successes

    @property
    def tests_requests(self) -> bool:
        return any(rule.tests_request for rule in self.all_rules)


@dataclass(frozen=True, order=True)
class PortRange:
    protocol: Literal["tcp", "udp"]
    first: int
    last: int

    def holds(self, protocol: str, port: int) -> bool:
        return self.protocol == protocol and self.first <= port <= self.last


@dataclass(frozen=True)
class PortSetting:
    """Where a service's own config names a port."""

    glob: str
    protocol: Literal["tcp", "udp"]
    regex: str  # in Python's syntax, with one group


# `ports: none`. Nothing can listen on port 0, so firewalls and stores need no case of their own.
NO_PORT = PortRange("tcp", 0, 0)


@dataclass(frozen=True)
class Escalation:
    """Each earlier ban multiplies the next one's length."""

    factor: float = 2
    maximum: float | None = 4 * 7 * 86400  # None: no limit
    jitter: float = 0  # up to this many seconds more, at random
    across_jails: bool = False
    scale: float = 1  # of every ban but the first


@dataclass(frozen=True)
class NetworkBan:
    """Bans a whole prefix once this many of its clients are banned."""

    clients: int
    ipv4_prefix: int = 24
    ipv6_prefix: int = 48


@dataclass(frozen=True)
class BanPolicy:
    bantime: float | None = 600  # None: forever
    ports: tuple[PortRange, ...] = ()  # none: all traffic
    escalation: Escalation | None = None
    network_ban: NetworkBan | None = None

    @property
    def only_watches(self) -> bool:
        return self.ports == (NO_PORT,)


@dataclass(frozen=True)
class Sample:
    """Lines that `ips check` runs through the jail, and the address of each failure in them."""

    lines: tuple[str, ...]
    offenders: tuple[str, ...]
    origin: str = field(default="", compare=False)
    # Each is tested only if it is given:
    successes: tuple[str, ...] | None = None  # the address of each good login
    standing: int | None = None  # the failures that no good login has settled by the end


GPU_MODES = ("never", "auto", "always")


@dataclass(frozen=True)
class Inspection:
    """What a jail looks for in packets. It is false for a jail that reads only logs."""

    rule_files: tuple[str, ...] = ()  # files, globs or folders
    variables: tuple[tuple[str, str], ...] = ()
    portscan: bool = False
    ban_unverified: bool = False  # hits count even against addresses that may be forged
    disabled_rules: frozenset[int | str] = frozenset()  # sids and classes
    alert_only: frozenset[int | str] = frozenset()  # likewise
    trusted_proxies: tuple[Network, ...] = ()  # their requests name the client
    gpu: str = "never"  # one of GPU_MODES
    # For each interface:
    max_flows: int = 262144
    reassembly_bytes: int = 64 * 2**20
    capture_bytes: int = 32 * 2**20

    def __bool__(self) -> bool:
        return bool(self.rule_files or self.portscan)


@dataclass(frozen=True)
class Jail:
    name: str
    filter: Filter = Filter()
    maxretry: int = 5
    findtime: float = 600
    ipv6_prefix: int = 64
    ignoreip: tuple[Network, ...] = ()  # in this jail only, beside the config's own
    policy: BanPolicy = BanPolicy()
    sources: tuple[SourceSpec, ...] = ()
    usual_sources: tuple[SourceSpec, ...] = ()  # with no `sources`: the first that this host has
    service: Service = field(default_factory=Service)
    counts_bans_of: tuple[str, ...] = ()  # each ban in one of these jails is a failure here
    ports_from: tuple[PortSetting, ...] = ()  # closed beside those of `policy`
    spare_ssh: bool | None = None  # see `sparing`; None: nobody has said
    samples: tuple[Sample, ...] = ()
    actions: tuple[str, ...] | None = None  # by name; None: every action in the config
    inspection: Inspection = field(default_factory=Inspection)
    share_bans: bool = True  # in a fleet
    share_failures: bool = False
    description: str = ""
    checked: str = ""  # against which versions of the service, and how
    warning: str = ""  # shown by `check` and at start-up

    @property
    def containers(self) -> list[ContainerSpec]:
        """Those that it reads. With no `sources`, they run its service's images."""
        return [it for it in self.sources or self.service.images if isinstance(it, ContainerSpec)]
