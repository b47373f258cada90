"""One rule, from its header and options. It is understood whole, or not at all."""

import re

from ips.languages.signatures import buffers, conditions, content, description, flowbits, numbers
from ips.languages.signatures.errors import BrokenRule, UnsupportedRule, shown
from ips.languages.signatures.model import MAX_CHECKS, Action, Check, Kind, Part, Signature
from ips.languages.signatures.syntax import Option
from ips.languages.signatures.variables import Variables

_ACTIONS = {
    **dict.fromkeys(("alert", "drop", "block", "sdrop", "sblock"), Action.ALERT),
    **dict.fromkeys(("reject", "rejectsrc", "rejectdst", "rejectboth"), Action.ALERT),
    "log": Action.LOG,
    "pass": Action.PASS,
}
_PROTOCOLS = {
    **{name: frozenset({name}) for name in ("tcp", "udp", "icmp")},
    **dict.fromkeys(("http", "http1", "tcp-pkt", "tcp-stream"), frozenset({"tcp"})),
    "ip": frozenset({"tcp", "udp", "icmp", "other"}),
}
_TRAITS_BY_PROTOCOL = {"tcp-pkt": {"NO_STREAM"}, "tcp-stream": {"ONLY_STREAM"}}
_WITHOUT_VALUE = {**content.WITHOUT_VALUE, **buffers.WITHOUT_VALUE, "noalert": flowbits.noalert}
_WITH_VALUE = {
    **buffers.WITH_VALUE,
    **content.WITH_VALUE,
    **numbers.WITH_VALUE,
    **conditions.WITH_VALUE,
    **description.WITH_VALUE,
    "flowbits": flowbits.flowbits,
}
_ONLY_ONCE = ("sid", "gid", "flags", "detection_filter", "fast_pattern")

SUPPORTED_OPTIONS = frozenset({*_WITH_VALUE, *_WITHOUT_VALUE, "fast_pattern"})


def _header_fields(header: str) -> list[str]:
    """Blanks within a list, or after `!`, separate nothing."""
    fields: list[str] = []
    words: list[str] = []
    depth = 0
    for word in header.split():
        words.append(word)
        depth += word.count("[") - word.count("]")
        if depth <= 0 and not word.endswith("!"):
            fields.append(" ".join(words))
            words, depth = [], 0
    if words:
        raise BrokenRule('a list in the header lacks its "]"')
    return fields


def _read_header(header: str, variables: Variables, origin: str) -> Signature:
    fields = _header_fields(header)
    if len(fields) != 7:
        raise BrokenRule(
            f"expected ACTION PROTOCOL ADDRESS PORT -> ADDRESS PORT, found {shown(header.strip())}"
        )
    action, protocol, sources, source_ports, arrow, destinations, destination_ports = fields
    if action.lower() not in _ACTIONS:
        raise BrokenRule(f"unknown action {shown(action)}")
    if arrow == "=>":
        raise UnsupportedRule('rules on a request and its response at once ("=>")')
    if arrow not in ("->", "<>"):
        raise BrokenRule(f'the direction is "->" or "<>", not {shown(arrow)}')
    if protocol.lower() not in _PROTOCOLS:
        raise UnsupportedRule(f"the protocol {shown(protocol)}")
    signature = Signature(origin, _ACTIONS[action.lower()], _PROTOCOLS[protocol.lower()])
    signature.says_drop = signature.action is Action.ALERT and action.lower() != "alert"
    signature.is_http = protocol.lower() in ("http", "http1")
    signature.traits.update(_TRAITS_BY_PROTOCOL.get(protocol.lower(), ()))
    signature.both_ways = arrow == "<>"
    signature.sources = variables.addresses(sources)
    signature.destinations = variables.addresses(destinations)
    ports = variables.ports(source_ports), variables.ports(destination_ports)
    if protocol.lower() != "icmp":
        signature.source_ports, signature.destination_ports = ports
    if protocol.lower() == "ip" and ports != (variables.ports("any"),) * 2:
        signature.protocols = frozenset({"tcp", "udp"})
    return signature


def _apply(signature: Signature, name: str, value: str | None) -> None:
    if name == "fast_pattern":
        content.fast_pattern(signature, value)
    elif name in _WITHOUT_VALUE:
        if value is not None:
            raise BrokenRule("takes no value")
        _WITHOUT_VALUE[name](signature)
    elif not value:
        raise BrokenRule("needs a value")
    else:
        _WITH_VALUE[name](signature, value)


def _place(signature: Signature, check: Check) -> None:
    """Gives a new check its part, unless it names one itself."""
    if check.part is not Part.PAYLOAD:
        return
    if signature.buffer:
        check.part, check.buffer_number = signature.buffer, signature.buffer_count
    elif check.relative and check.kind is not Kind.PCRE:
        moved = (it.part for it in reversed(signature.checks[:-1]) if it.moves_cursor)
        check.part = next(moved, Part.PAYLOAD)


def _refuse_too_many(signature: Signature) -> None:
    if len(signature.checks) > MAX_CHECKS:
        raise UnsupportedRule(f"more than {MAX_CHECKS} payload options")


def _refuse_variables_across_parts(signature: Signature) -> None:
    homes: dict[int, tuple[Part, int]] = {}
    for check in signature.checks:
        home = check.buffer
        used = check.offset_variable, check.depth_variable, check.value_variable
        if any(variable and homes[variable] != home for variable in used):
            raise UnsupportedRule("a variable that is read in one buffer and used in another")
        homes[check.variable] = home


def sid_in(options: list[Option]) -> int | None:
    """For reports on a rule that could not be read."""
    sids = (value for name, value in options if name == "sid" and value)
    return next((int(sid) for sid in sids if re.fullmatch(r"[0-9]{1,10}", sid)), None)


def read_rule(header: str, options: list[Option], variables: Variables, origin: str) -> Signature:
    """Raises BrokenRule or UnsupportedRule."""
    names = [name for name, _ in options]
    if others := [name[:40] for name in dict.fromkeys(names) if name not in SUPPORTED_OPTIONS]:
        if sid_in(options) is None:
            raise BrokenRule(f'unknown option {shown(others[0])}, and no "sid"')
        raise UnsupportedRule(f"the option{'s' * (len(others) > 1)} {', '.join(others[:5])}")
    signature = _read_header(header, variables, origin)
    for name, value in options:
        count = len(signature.checks)
        try:
            _apply(signature, name, value)
        except BrokenRule as error:
            raise BrokenRule(f"{name}: {error}") from None
        if len(signature.checks) > count:
            _place(signature, signature.checks[-1])
            _refuse_too_many(signature)
    if signature.is_http and all(check.part is Part.PAYLOAD for check in signature.checks):
        signature.checks.append(Check(Kind.SIZE, Part.FIRST_LINE))  # which only HTTP has
        _refuse_too_many(signature)
    if signature.is_http and "NOT_ESTABLISHED" not in signature.traits:
        signature.traits.add("ESTABLISHED")  # Suricata reads HTTP only after a handshake
    conditions.refuse_opposites(signature)
    if signature.variables:
        _refuse_variables_across_parts(signature)
    if repeated := [name for name in _ONLY_ONCE if names.count(name) > 1]:
        raise BrokenRule(f'"{repeated[0]}" stands twice')
    if not signature.sid:
        raise BrokenRule('it has no "sid"')
    if any(check.part is not Part.PAYLOAD for check in signature.checks):
        if "tcp" not in signature.protocols:
            raise BrokenRule("the HTTP parts need a rule for tcp")
        signature.protocols = frozenset({"tcp"})
    return signature
