"""Compiles jails' filters, and joins those that read one source under one prefilter."""

from collections.abc import Sequence
from functools import lru_cache

from ips.engine._native import ffi, lib
from ips.engine.convert import CData, owned
from ips.errors import ConfigError
from ips.jails.model import Jail, Pattern, Rule
from ips.patterns.host import HOST, blank_host, expand_host
from ips.patterns.literals import Literals, required_literals
from ips.terminal import printable


class _BadRegexError(Exception):
    def __init__(self, message: str, offset: int) -> None:
        self.message = message
        self.offset = offset


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


@lru_cache(maxsize=4096)
def _compile(regex: str) -> CData:
    error = ffi.new("struct ips_pattern_error *")
    encoded = _encode(regex)
    pointer = lib.ips_pattern_new(encoded, len(encoded), error)
    if pointer == ffi.NULL:
        raise _BadRegexError(ffi.string(error.message).decode(), error.offset)
    return ffi.gc(pointer, lib.ips_pattern_free)


def _about(jail: Jail, pattern: Pattern) -> str:
    origin = f"{pattern.origin}: " if pattern.origin else ""
    return f"{origin}jail \"{jail.name}\": pattern '{printable(pattern.regex)}'"


def compile_pattern(jail: Jail, pattern: Pattern) -> CData:
    try:
        return _compile(expand_host(pattern.regex))
    except _BadRegexError as expanded:
        cause = expanded.message
    try:
        _compile(blank_host(pattern.regex))
    except _BadRegexError as written:
        cause = f"{written.message}, at offset {written.offset}"
    raise ConfigError(f"{_about(jail, pattern)} does not compile: {cause}")


def rule_literals(rule: Rule) -> Literals | None:
    """One of these is in every line that the rule matches."""
    options = [required_literals(_encode(expand_host(p.regex))) for p in rule.patterns]
    best = max(filter(None, options), key=lambda literals: literals.worth, default=None)
    if best and any(pattern.json_field for pattern in rule.patterns):
        # A field is matched decoded, and an escape can hide any literal.
        return Literals(best.texts | {b"\\"}, best.caseless)
    return best


class _Memory:
    """Keeps alive what C structs point at."""

    def __init__(self) -> None:
        self._held: list[object] = []

    def hold(self, value: CData) -> CData:
        self._held.append(value)
        return value

    def array(self, kind: str, items: Sequence[object]) -> CData:
        return self.hold(ffi.new(f"{kind}[]", list(items)))

    def span(self, text: bytes) -> dict[str, object]:
        return {"start": self.hold(ffi.new("char[]", text)), "length": len(text)}


class Matcher:
    """A hit's jail is its place in `jails`. Raises ConfigError for a bad pattern."""

    def __init__(self, jails: Sequence[Jail], *, prefilter: bool = True) -> None:
        self._memory = memory = _Memory()
        self.filters = memory.array("struct ips_filter", [self._filter(jail) for jail in jails])
        rules = [rule for jail in jails for rule in jail.filter.rules]
        literals = [
            {"text": memory.span(text), "rule": number, "caseless": found.caseless}
            for number, found in enumerate(map(rule_literals, rules))
            if found and prefilter
            for text in sorted(found.texts)
        ]
        error = ffi.new("char[]", lib.IPS_ERROR_BYTES)
        pointer = lib.ips_matcher_new(
            self.filters,
            len(jails),
            memory.array("struct ips_literal", literals),
            len(literals),
            error,
        )
        if pointer == ffi.NULL:
            names = ", ".join(f'"{jail.name}"' for jail in jails)
            raise ConfigError(f"jails {names}, on one source: {ffi.string(error).decode()}")
        self.handle = owned(pointer, lib.ips_matcher_free)

    def _tests(self, jail: Jail, patterns: Sequence[Pattern]) -> CData:
        tests = [
            {
                "pattern": self._memory.hold(compile_pattern(jail, pattern)),
                "json_field": self._memory.span(_encode(pattern.json_field or "")),
            }
            for pattern in patterns
        ]
        return self._memory.array("struct ips_test", tests)

    def _rule(self, jail: Jail, rule: Rule) -> dict[str, object]:
        tests = self._tests(jail, rule.patterns)
        if not any(lib.ips_pattern_has_host(test.pattern) for test in tests):
            about = _about(jail, rule.patterns[0])
            raise ConfigError(f"{about} has no {HOST}: put it where the client's address stands")
        role = getattr(lib, f"IPS_ROLE_{rule.role.name}")
        return {"tests": tests, "test_count": len(tests), "role": role}

    def _filter(self, jail: Jail) -> dict[str, object]:
        rules = [self._rule(jail, rule) for rule in jail.filter.rules]
        programs = [self._memory.span(_encode(name)) for name in jail.filter.programs]
        return {
            "rules": self._memory.array("struct ips_rule", rules),
            "rule_count": len(rules),
            "ignore": self._tests(jail, jail.filter.ignore),
            "ignore_count": len(jail.filter.ignore),
            "programs": self._memory.array("struct ips_span", programs),
            "program_count": len(programs),
        }


def check_filter(jail: Jail) -> list[str]:
    """Raises ConfigError for a pattern that cannot be used, and warns of those that are slow."""
    Matcher([jail])
    return [
        f"{_about(jail, rule.patterns[0])} has no fixed text to search for, "
        "so it runs on every line"
        for rule in jail.filter.rules
        if rule_literals(rule) is None
    ]
