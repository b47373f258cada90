"""How a rule is best run: which content Hyperscan looks for, and the order of its checks."""

import re
from dataclasses import replace

from ips.languages.signatures.model import (
    MAX_FAST_PATTERN_BYTES,
    Action,
    Check,
    Kind,
    Part,
    Signature,
)

Chain = list[Check]

_COMMONPLACE = (Part.METHOD, Part.PROTOCOL, Part.STATUS_CODE, Part.STATUS_TEXT)
_REWRITTEN = (Part.TIDY_HEADER, Part.EACH_HEADER, Part.HEADER_NAMES)

# What resolving a URI removes. A rule that looks for it means the URI before that step.
_RESOLVED_AWAY = {
    Kind.CONTENT: re.compile(rb"\.\./|/\.\.|/\./|(?<!:)//|\\"),
    Kind.PCRE: re.compile(rb"(?:\\\.|\\x2[eE]){2}"),
}
_PLUS = {
    Kind.CONTENT: re.compile(rb"\+"),
    Kind.PCRE: re.compile(rb"\\\+|\\x2[bB]|\[[^\]+]{0,256}+\+"),
}


def _as_sent(check: Check) -> bytes:
    """The most telling piece of a content that is sure to be in the bytes that are searched."""
    text = check.fast_pattern or check.text
    if check.part in _REWRITTEN:
        # A header's name is in every other request, so a value says more unless it is very short.
        pieces = re.split(rb"^ |(?<=:) |[\r\n]", text)
        best = max(pieces, key=lambda it: (len(it) >= 4 and not it.endswith(b":"), len(it)))
        return best.removesuffix(b":") or best
    return text


def fast_pattern(signature: Signature) -> tuple[bytes, bool]:
    """Bytes that every match holds, and whether their case is free. Empty if there are none."""
    contents = [it for it in signature.checks if it.kind is Kind.CONTENT and not it.negated]
    if not contents:
        return b"", False
    best = max(
        contents,
        key=lambda it: (bool(it.fast_pattern), it.part not in _COMMONPLACE, len(_as_sent(it))),
    )
    # The end of a long one says more than its start, which is often a header's name.
    return _as_sent(best)[-MAX_FAST_PATTERN_BYTES:], best.nocase or best.part is Part.HOST


def _wants_unresolved_uri(check: Check) -> bool:
    if check.part is not Part.URI or check.kind not in _PLUS:
        return False
    in_path = not check.negated and _RESOLVED_AWAY[check.kind].search(check.text)
    return bool(in_path or _PLUS[check.kind].search(check.text))


def chains(signature: Signature) -> list[Chain]:
    """Runs of checks that depend on each other. They are independent, so PCRE2's go last."""
    uri = Part.DECODED_URI if any(map(_wants_unresolved_uri, signature.checks)) else Part.URI
    found: list[Chain] = []
    current: dict[tuple[Part, int], Chain] = {}
    for check in signature.checks:
        if check.part is Part.URI and uri is not Part.URI:
            check = replace(check, part=uri)
        key = check.buffer
        is_tied = check.part is Part.EACH_HEADER or bool(signature.variables)
        if (check.relative or is_tied) and key in current:
            current[key].append(check)
        else:
            found.append([check])
            if check.moves_cursor or is_tied:
                current[key] = found[-1]
    return sorted(found, key=lambda chain: any(check.kind is Kind.PCRE for check in chain))


def precedence(signature: Signature) -> tuple[int, ...]:
    """`pass` rules come first, then those that set flowbits, so that others see the bits."""
    verbs = {option.verb for option in signature.bit_options}
    tests = bool(verbs & {"isset", "isnotset"})
    sets = bool(verbs & {"set", "setx"} if tests else verbs)
    return (signature.action is not Action.PASS, not sets, sets and tests)
