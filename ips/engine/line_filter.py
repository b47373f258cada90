"""Compiles the filter of a jail in Fail2Ban's dialect."""

from collections.abc import Iterator
from contextlib import contextmanager

from ips.base.errors import ConfigError
from ips.engine._native import ffi, lib
from ips.engine.compiling import BadRegexError, Memory, about, compile_regex
from ips.engine.convert import CData, owned, to_c_networks
from ips.languages.patterns.dates import DateRegex, date_regexes
from ips.languages.patterns.line_literals import line_literals
from ips.languages.patterns.literals import Literals
from ips.languages.patterns.tags import expand_tags, has_field
from ips.model.jail import Jail, Pattern


@contextmanager
def _blaming(jail: Jail, pattern: Pattern) -> Iterator[None]:
    try:
        yield
    except (BadRegexError, ValueError) as error:
        cause = error.message if isinstance(error, BadRegexError) else error
        raise ConfigError(f"{about(jail, pattern)} does not compile: {cause}") from None


def compile_for_lines(jail: Jail, pattern: Pattern, flags: str = "") -> dict[str, CData]:
    """The members of a `struct ips_line_pattern`."""
    with _blaming(jail, pattern):
        regex = flags + expand_tags(pattern.regex)
        on_unicode = compile_regex(regex, lib.IPS_PATTERN_ON_UNICODE_LINES)
        on_ascii = compile_regex(regex, lib.IPS_PATTERN_ON_LINES) if regex.isascii() else on_unicode
    return {"on_ascii": on_ascii, "on_unicode": on_unicode}


def rule_flags(jail: Jail) -> str:
    return "(?m)" if jail.filter.max_lines > 1 else ""


def _dates(jail: Jail) -> Iterator[tuple[DateRegex, CData]]:
    for pattern in jail.filter.date_patterns or (Pattern("{DEFAULT}"),):
        with _blaming(jail, pattern):
            for date in date_regexes(pattern.regex):
                yield date, compile_regex(date.regex, lib.IPS_PATTERN_ON_LINES)


def compile_dates(jail: Jail, memory: Memory) -> dict[str, object]:
    """The members of a `struct ips_date_patterns`."""
    dates = list(_dates(jail))
    patterns = [memory.hold(compiled) for _, compiled in dates]
    return {
        "patterns": memory.array("struct ips_pattern *", patterns),
        "count": len(patterns),
        "starts_with_syslog": bool(dates) and dates[0][0] == date_regexes()[0],
        "has_zone": jail.filter.zone_seconds is not None,
        "zone_seconds": jail.filter.zone_seconds or 0,
    }


class LineFilter:
    """Raises ConfigError for a bad pattern."""

    def __init__(self, jail: Jail) -> None:
        self._jail, log_filter = jail, jail.filter
        self._memory = memory = Memory()
        if len(log_filter.rules) + len(log_filter.ignore) > lib.IPS_MATCHER_MAX_RULES:
            raise ConfigError(f'jail "{jail.name}": more than {lib.IPS_MATCHER_MAX_RULES} patterns')
        self._cuts_at_start = all(date.cuts_at_start for date, _ in _dates(jail))
        prefix = self._pattern(log_filter.prefix) if log_filter.prefix else {}
        rules = [self._rule(rule.patterns[0]) for rule in log_filter.rules]
        ignore = [self._pattern(pattern) for pattern in log_filter.ignore]
        members = {
            "dates": compile_dates(jail, memory),
            "prefix": prefix,
            "rules": memory.array("struct ips_line_pattern", rules),
            "rule_count": len(rules),
            "ignore": memory.array("struct ips_line_pattern", ignore),
            "ignore_count": len(ignore),
            "max_lines": log_filter.max_lines,
            "spared": memory.hold(to_c_networks(jail.ignoreip)),
            "spared_count": len(jail.ignoreip),
        }
        self._struct = ffi.new("struct ips_line_filter *", members)

    def _pattern(self, pattern: Pattern, flags: str = "") -> CData:
        return self._memory.hold(compile_for_lines(self._jail, pattern, flags))

    def _rule(self, pattern: Pattern) -> CData:
        compiled = self._pattern(pattern, rule_flags(self._jail))
        if not any(
            has_field(part.regex, name)
            for part in filter(None, (pattern, self._jail.filter.prefix))
            for name in ("host", "connection")
        ):
            raise ConfigError(
                f"{about(self._jail, pattern)} has no <HOST> or <ADDR>: "
                "put one where the client's address stands"
            )
        return compiled

    def literals(self) -> Iterator[Literals | None]:
        """For each rule. A match needs the prefix too, whose text may be the rarer."""
        for rule in self._jail.filter.rules:
            options = (
                line_literals(expand_tags(part.regex), cuts_at_start=self._cuts_at_start)
                for part in filter(None, (rule.patterns[0], self._jail.filter.prefix))
            )
            yield max(filter(None, options), key=lambda found: found.worth, default=None)

    def _owned(self, pointer: CData, free: CData) -> CData:
        return owned(pointer, free, needs=(self._memory, self._struct))

    def new_matcher(self, *, prefilter: bool) -> CData:
        memory = Memory()
        literals = memory.literals(self.literals() if prefilter else ())
        error = ffi.new("char[]", lib.IPS_ERROR_BYTES)
        pointer = lib.ips_line_matcher_new(self._struct, literals, len(literals), error)
        if pointer == ffi.NULL:
            raise ConfigError(f'jail "{self._jail.name}": {ffi.string(error).decode()}')
        return self._owned(pointer, lib.ips_line_matcher_free)

    def new_window(self) -> CData:
        return self._owned(lib.ips_line_window_new(self._struct), lib.ips_line_window_free)


def tracks_connections(jail: Jail) -> bool:
    patterns = [jail.filter.prefix, *(rule.patterns[0] for rule in jail.filter.rules)]
    return any(has_field(pattern.regex, "connection") for pattern in patterns if pattern)
