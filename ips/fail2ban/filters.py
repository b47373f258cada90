"""From one of Fail2Ban's filters to ours."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from ips.config.filters import MAX_LINES
from ips.config.node import quoted
from ips.fail2ban.definition import Call, Definition, parse_calls, read_definition
from ips.fail2ban.files import Sections
from ips.fail2ban.notes import Notes
from ips.fail2ban.text import Line, Text
from ips.jails.model import Dialect, Filter, Pattern, Rule
from ips.patterns.tags import has_own_id

# A jail may set these itself, in place of its filter's.
FILTER_OPTIONS = (
    "prefregex",
    "failregex",
    "ignoreregex",
    "datepattern",
    "maxlines",
    "journalmatch",
    "usedns",
)


Options = Callable[[str], Text | None]


class FilterFile:
    """A filter as a jail or the command line names it."""

    def __init__(self, folder: Path, named: Text) -> None:
        calls = list(parse_calls(named))
        if len(calls) != 1:
            raise named.error(f"expected one filter, such as sshd[mode=ddos]: {quoted(str(named))}")
        self.call: Call = calls[0]
        self.sections: Sections = read_definition(folder, "filter", self.call)

    def definition(self, from_jail: Mapping[str, Text], *, reads_journal: bool) -> Definition:
        given = dict(from_jail)
        own = self.sections.own
        if reads_journal and "logtype" not in own("Definition"):
            given["logtype"] = Text.of("journal", self.call.origin)
        elif not any("logtype" in own(name) for name in ("Init", "Definition", "DEFAULT")):
            given["logtype"] = Text.of("file", self.call.origin)
        return Definition(self.sections, given | dict(self.call.options))

    def note_conditions(self, notes: Notes) -> None:
        for entries in self.sections.options.values():
            for entry in entries.values():
                if "?" in entry.key:
                    notes.add(entry.origin, f"{entry.key}: only actions have conditions; left out")


def _max_lines(value: Text | None) -> int:
    if not value or not (text := str(value).strip()):
        return 1
    if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= MAX_LINES:
        raise value.error(
            f"maxlines: expected a number from 1 to {MAX_LINES}, found {quoted(text)}"
        )
    return int(text)


def build_filter(options: Options, undefined: set[str], notes: Notes) -> Filter:
    """`undefined` holds the tags that an option's value made up, and that stand for nothing."""
    takes_names = str(options("usedns") or "").strip().lower() not in ("no", "false")

    def pattern(line: Line) -> Pattern:
        return Pattern(
            line.text if takes_names else line.text.replace("<HOST>", "<ADDR>"), None, line.origin
        )

    def patterns(key: str) -> tuple[Pattern, ...]:
        kept: dict[Pattern, None] = {}
        for line in value.filled_lines() if (value := options(key)) else ():
            if line.text in undefined:
                notes.add(
                    line.origin,
                    f"{key}: {line.text} is not defined, and left out: check the filter's options",
                )
            else:
                kept.setdefault(pattern(line))
        return tuple(kept)

    written = options("prefregex")
    prefix = (
        pattern(Line(str(written), written.origin)) if written and str(written).strip() else None
    )
    rules = patterns("failregex")
    for found in filter(None, (prefix, *rules)):
        if has_own_id(found.regex):
            notes.add(found.origin, "<F-ID> blames a client only where it takes an IP address")
    return Filter(
        rules=tuple(Rule((found,)) for found in rules),
        ignore=patterns("ignoreregex"),
        dialect=Dialect.FAIL2BAN,
        prefix=prefix,
        date_patterns=patterns("datepattern"),
        max_lines=_max_lines(options("maxlines")),
    )
