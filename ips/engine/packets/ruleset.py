"""Hands parsed rules to the engine, which compiles them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ips.base.addresses import Network
from ips.base.errors import IpsError
from ips.engine._native import ffi, lib
from ips.engine.convert import CData, owned, to_ns
from ips.languages.signatures import groups, plan
from ips.languages.signatures.flowbits import Numbering
from ips.languages.signatures.model import Check, Kind, Rate, Signature
from ips.languages.signatures.ranges import ALL_ADDRESSES, ALL_PORTS, Ranges, by_end, union
from ips.languages.signatures.variables import span_of

_SAME_IN_CHECK = (
    *("negated", "offset", "depth", "nocase", "needs_start", "needs_end", "width", "radix"),
    *("little_endian", "align", "value", "mask", "post_offset", "ends_part", "size"),
    *("offset_variable", "depth_variable", "value_variable", "variable"),
)
_SAME_IN_SIGNATURE = (
    *("gid", "sid", "both_ways", "tcp_flags", "ignored_tcp_flags", "size"),
    *("icmp_type", "icmp_code"),
)


@dataclass(frozen=True)
class ScanWatch:
    """Alerts on a client that tries so many closed ports within the period."""

    ports: int
    seconds: float
    ipv6_prefix: int


def _constant(name: str) -> int:
    return int(getattr(lib, f"IPS_{name}"))


class Ruleset:
    """Whatever runs these rules keeps a reference."""

    def __init__(
        self,
        signatures: Iterable[Signature],
        *,
        watch: ScanWatch | None = None,
        blames_unverified: bool = False,
        proxies: Collection[Network] = (),
    ) -> None:
        self.handle = owned(lib.ips_ruleset_new(), lib.ips_ruleset_free)
        self._ranges: dict[Ranges, int] = {}
        self.signatures = ordered = sorted(signatures, key=plan.precedence)  # by their numbers
        numbering = Numbering(ordered)
        for signature in ordered:
            self._add_signature(signature, numbering)
        self._add_groups(groups.routes(ordered))
        if watch:
            period_ns = to_ns(watch.seconds)
            lib.ips_ruleset_watch_scans(self.handle, watch.ports, period_ns, watch.ipv6_prefix)
        if blames_unverified:
            lib.ips_ruleset_blame_unverified(self.handle)
        if proxies:
            number = self._add_ranges(union(map(span_of, proxies)), ALL_ADDRESSES)
            lib.ips_ruleset_trust_proxies(self.handle, number)

    def _checked(self, number: int) -> int:
        if number < 0:
            reason = ffi.string(lib.ips_ruleset_error(self.handle)).decode()
            raise IpsError(f"cannot compile the rules: {reason}")
        return number

    def _add_ranges(self, ranges: Ranges, everything: Ranges) -> int:
        if ranges == everything:
            return 0
        if ranges not in self._ranges:
            halves = [(*divmod(first, 2**64), *divmod(last, 2**64)) for first, last in ranges]
            number = lib.ips_ruleset_add_ranges(self.handle, halves, len(halves))
            self._ranges[ranges] = self._checked(number)
        return self._ranges[ranges]

    def _add_addresses(self, ranges: Ranges) -> list[int]:
        return [self._add_ranges(end, ALL_ADDRESSES) for end in by_end(ranges)]

    def _check_members(self, check: Check, starts_chain: bool) -> dict[str, CData]:
        members = {name: getattr(check, name) for name in _SAME_IN_CHECK}
        if check.kind is Kind.PCRE:
            flags = check.regex_flags.encode()
            number = lib.ips_ruleset_add_regex(self.handle, check.text, len(check.text), flags)
            members["regex"] = self._checked(number)
        elif check.text:
            members |= {"text": ffi.from_buffer(check.text), "length": len(check.text)}
        return members | {
            "kind": _constant(f"CHECK_{check.kind.name}"),
            "part": _constant(f"PART_{check.part.name}"),
            "comparison": _constant(check.comparison),
            "origin": _constant(f"FROM_{check.origin}"),
            "starts_chain": starts_chain,
            "from_start": not check.relative,
        }

    def _add_signature(self, signature: Signature, numbering: Numbering) -> None:
        # These names keep alive what the struct points at, until the engine has copied it.
        checks = [
            self._check_members(check, starts_chain=check is chain[0])
            for chain in plan.chains(signature)
            for check in chain
        ]
        steps = [
            {
                "verb": _constant(f"BITS_{step.verb}"),
                "negated": step.negated,
                "count": len(step.bits),
                "bits": ffi.new("uint16_t[]", step.bits),
            }
            for step in numbering.steps(signature)
        ]
        fast_pattern, fast_nocase = plan.fast_pattern(signature)
        rate = signature.rate or Rate(0, 0)
        label = f"[{signature.gid}:{signature.sid}:{signature.rev}] {signature.message}".rstrip()
        members = {
            **{name: getattr(signature, name) for name in _SAME_IN_SIGNATURE},
            "sources": self._add_addresses(signature.sources),
            "destinations": self._add_addresses(signature.destinations),
            "source_ports": self._add_ranges(signature.source_ports, ALL_PORTS),
            "destination_ports": self._add_ranges(signature.destination_ports, ALL_PORTS),
            "action": _constant(f"ACTION_{signature.action.name}"),
            "traits": sum(map(_constant, signature.traits)),
            "flag_test": _constant(f"FLAGS_{signature.flag_test}"),
            "checks": ffi.new("struct ips_check[]", checks),
            "check_count": len(checks),
            "bit_steps": ffi.new("struct ips_bit_step[]", steps),
            "bit_step_count": len(steps),
            "rate_count": rate.count,
            "rate_seconds": rate.seconds,
            "rate_kind": _constant(f"RATE_{rate.kind}"),
            "rate_track": _constant(rate.track),
            "fast_pattern": ffi.new("char[]", fast_pattern),
            "fast_length": len(fast_pattern),
            "fast_nocase": fast_nocase,
            "label": ffi.new("char[]", label.encode()),
        }
        struct = ffi.new("struct ips_signature *", members)
        self._checked(lib.ips_ruleset_add_signature(self.handle, struct))

    def _add_groups(self, routes: Iterable[groups.Route]) -> None:
        numbers: dict[tuple[int, ...], int] = {}
        for route in routes:
            if route.members not in numbers:
                number = lib.ips_ruleset_add_group(self.handle, route.members, len(route.members))
                numbers[route.members] = self._checked(number)
            table, group = _constant(f"TABLE_{route.table}"), numbers[route.members]
            lib.ips_ruleset_route(self.handle, table, route.first_port, route.last_port, group)
