"""A rule as plain values. Enum members are named as in the engine's signature.h."""

from dataclasses import dataclass, field
from enum import Enum, auto

from ips.languages.signatures.ranges import ALL_ENDS, ALL_PORTS, Ranges

Bounds = tuple[int, int]
ANY_NUMBER: Bounds = (0, 2**32 - 1)

MAX_CHECKS = 64
MAX_VARIABLES = 8
MAX_FAST_PATTERN_BYTES = 32


class Part(Enum):
    PAYLOAD = auto()
    METHOD = auto()
    URI = auto()
    DECODED_URI = auto()  # with its `../` and `//` left in
    TIDY_URI = auto()  # as Suricata has it
    RAW_URI = auto()
    HEADER = auto()
    BODY = auto()
    FILE = auto()
    FIRST_LINE = auto()
    HEAD = auto()
    PROTOCOL = auto()
    STATUS_CODE = auto()
    STATUS_TEXT = auto()
    TIDY_HEADER = auto()
    EACH_HEADER = auto()
    HEADER_NAMES = auto()
    COOKIE = auto()
    HOST = auto()
    RAW_HOST = auto()
    USER_AGENT = auto()
    REFERER = auto()
    ACCEPT = auto()
    ACCEPT_ENCODING = auto()
    ACCEPT_LANGUAGE = auto()
    CONNECTION = auto()
    CONTENT_TYPE = auto()
    CONTENT_LENGTH = auto()
    SERVER = auto()
    LOCATION = auto()


class Kind(Enum):
    CONTENT = auto()
    PCRE = auto()
    BYTE_TEST = auto()
    BYTE_JUMP = auto()
    IS_DATA_AT = auto()
    BYTE_EXTRACT = auto()
    SIZE = auto()


class Action(Enum):
    ALERT = auto()
    LOG = auto()  # alerts, and never bans
    PASS = auto()
    SILENT = auto()  # flowbits:noalert


@dataclass(slots=True)
class Check:
    """One payload option, with its modifiers."""

    kind: Kind
    part: Part = Part.PAYLOAD
    relative: bool = False
    negated: bool = False
    offset: int = 0
    text: bytes = b""  # the content, or the regex
    depth: int = 0
    nocase: bool = False
    regex_flags: str = ""
    needs_start: bool = False
    needs_end: bool = False
    width: int = 0
    radix: int = 0
    little_endian: bool = False
    align: bool = False
    comparison: str = "EQUAL"
    origin: str = "NUMBER"
    value: int = 1
    mask: int = 0
    post_offset: int = 0
    fast_pattern: bytes = b""  # where the rule asks for one
    modifiers: tuple[str, ...] = ()
    ends_part: bool = False
    size: Bounds = ANY_NUMBER
    buffer_number: int = 0  # from 1: the sticky buffer that gave it its part
    # From 1: the variable that stands in for the field, and the one that byte_extract sets.
    offset_variable: int = 0
    depth_variable: int = 0
    value_variable: int = 0
    variable: int = 0

    @property
    def buffer(self) -> tuple[Part, int]:
        """The checks after one `http.request_header` are all about the same line."""
        return self.part, self.buffer_number * (self.part is Part.EACH_HEADER)

    @property
    def moves_cursor(self) -> bool:
        return self.kind in (Kind.BYTE_JUMP, Kind.BYTE_EXTRACT) or (
            self.kind in (Kind.CONTENT, Kind.PCRE) and not self.negated
        )


@dataclass(frozen=True)
class BitOption:
    """A `flowbits` option as written. With no names, it is about the whole group."""

    verb: str
    names: tuple[str, ...] = ()
    needs_all: bool = False
    group: str | None = None


@dataclass(frozen=True)
class Rate:
    count: int
    seconds: int
    track: str = "BY_SRC"
    kind: str = "BEYOND"


@dataclass(slots=True)
class Signature:
    origin: str  # `local.rules:12`
    action: Action = Action.ALERT
    protocols: frozenset[str] = frozenset()  # of tcp, udp, icmp and other
    sources: Ranges = ALL_ENDS
    source_ports: Ranges = ALL_PORTS
    destinations: Ranges = ALL_ENDS
    destination_ports: Ranges = ALL_PORTS
    both_ways: bool = False
    gid: int = 1
    sid: int = 0
    rev: int = 0
    message: str = ""
    classtype: str = ""
    priority: int | None = None
    references: list[str] = field(default_factory=list)
    metadata: dict[str, list[str]] = field(default_factory=dict)
    traits: set[str] = field(default_factory=set)
    tcp_flags: int = 0
    ignored_tcp_flags: int = 0
    flag_test: str = "ALL"
    size: Bounds = ANY_NUMBER
    icmp_type: Bounds = ANY_NUMBER
    icmp_code: Bounds = ANY_NUMBER
    checks: list[Check] = field(default_factory=list)
    bit_options: list[BitOption] = field(default_factory=list)
    rate: Rate | None = None
    says_drop: bool = False
    attacks_source: bool = False  # `target:src_ip`: the sender is the victim
    is_http: bool = False  # it says `alert http`
    # While its options are read:
    buffer: Part | None = None
    buffer_count: int = 0
    variables: tuple[str, ...] = ()

    @property
    def is_per_segment(self) -> bool:
        """Whether it applies to single TCP segments, and not to the reassembled stream."""
        if "ONLY_STREAM" in self.traits:
            return False
        about_packets = self.traits & {"NO_STREAM", "ONLY_FRAG"}
        return bool(not self.checks or self.size != ANY_NUMBER or about_packets)
