"""Asks PCRE2 whether a rule's regex compiles."""

from ips.engine._native import ffi, lib
from ips.engine.convert import owned


class RegexChecker:
    def __init__(self) -> None:
        self._handle = owned(lib.ips_ruleset_new(), lib.ips_ruleset_free)

    def problem(self, regex: bytes, flags: str) -> str | None:
        if lib.ips_ruleset_add_regex(self._handle, regex, len(regex), flags.encode()) >= 0:
            return None
        return str(ffi.string(lib.ips_ruleset_error(self._handle)).decode())
