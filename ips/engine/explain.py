"""Why a jail takes a line for a failure, or does not."""

from dataclasses import dataclass
from enum import Enum

from ips.addresses import Address
from ips.engine._native import ffi, lib
from ips.engine.convert import from_c_address, from_c_span
from ips.engine.matcher import Matcher, compile_pattern, rule_literals
from ips.jails.model import Jail, Pattern, Rule

MAX_LINE_BYTES: int = lib.IPS_RECORD_MAX_BYTES


class Outcome(Enum):
    NO_MATCH = lib.IPS_OUTCOME_NO_MATCH
    OTHER_PROGRAM = lib.IPS_OUTCOME_OTHER_PROGRAM
    GAVE_UP = lib.IPS_OUTCOME_GAVE_UP
    NO_ADDRESS = lib.IPS_OUTCOME_NO_ADDRESS
    IGNORED = lib.IPS_OUTCOME_IGNORED
    FAILURE = lib.IPS_OUTCOME_FAILURE


@dataclass(frozen=True)
class Explanation:
    outcome: Outcome
    program: bytes
    stamp: bytes
    message: bytes
    count: int
    rule: Rule | None = None  # the one that decided, or with NO_MATCH the one that came nearest
    reach: int = 0  # how many bytes of the message the nearest rule got through
    address: Address | None = None
    ignored_by: Pattern | None = None


class Explainer:
    def __init__(self, jail: Jail) -> None:
        self._jail = jail
        self._matcher = Matcher([jail])
        self._result = ffi.new("struct ips_explanation *")

    def explain(self, line: bytes) -> Explanation:
        """The line has at most MAX_LINE_BYTES."""
        if len(line) > MAX_LINE_BYTES:
            raise ValueError("the line is too long")
        if not lib.ips_explain(self._matcher.filters, line, len(line), self._result):
            raise MemoryError
        envelope, verdict = self._result.envelope, self._result.verdict
        outcome = Outcome(verdict.outcome)
        message = from_c_span(envelope.message)
        rule, reach = None, 0
        if outcome is Outcome.NO_MATCH:
            rule, reach = self._nearest(message)
        elif outcome is not Outcome.OTHER_PROGRAM:
            rule = self._jail.filter.rules[verdict.rule]
        blamed = outcome in (Outcome.FAILURE, Outcome.IGNORED)
        return Explanation(
            outcome,
            from_c_span(envelope.program),
            from_c_span(envelope.stamp),
            message,
            envelope.count,
            rule,
            reach,
            from_c_address(verdict.address) if blamed else None,
            self._jail.filter.ignore[verdict.ignored_by] if outcome is Outcome.IGNORED else None,
        )

    def _nearest(self, message: bytes) -> tuple[Rule | None, int]:
        """A rule is near if its fixed text is in the message, or it matches a good start of it."""
        near = []
        for rule in self._jail.filter.rules:
            literals = rule_literals(rule)
            sighted = any(text in message for text in literals.texts) if literals else False
            reach = 0
            if not rule.patterns[0].json_field:
                pattern = compile_pattern(self._jail, rule.patterns[0])
                reach = lib.ips_pattern_reach(pattern, message, len(message))
            if sighted or reach >= 8:
                near.append((rule, reach))
        return max(near, key=lambda found: found[1], default=(None, 0))
