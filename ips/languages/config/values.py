"""Readers for the kinds of value that several sections share."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ips.base import units
from ips.base.addresses import Network, parse_network
from ips.languages.config.node import Node, quoted, unknown
from ips.model.config import Endpoint
from ips.model.notation import MAX_NAME_LENGTH, NAME

T = TypeVar("T")
Number = TypeVar("Number", int, float)


_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def parsed(node: Node, parse: Callable[[str], T], wanted: str) -> T:
    try:
        return parse(node.text(wanted))
    except ValueError as error:
        raise node.error(str(error)) from None


def list_of(reader: Callable[[Node], T]) -> Callable[[Node], tuple[T, ...]]:
    """Drops repeats."""
    return lambda node: tuple(dict.fromkeys(map(reader, node.items())))


def words(node: Node) -> list[Node]:
    """The items of a list in which spaces and commas separate too."""
    return [
        item._replace(content=word)
        for item in node.items()
        for word in _with_final_colon(item).replace(",", " ").split()
    ]


def _with_final_colon(item: Node) -> str:
    """YAML takes an unquoted `2001:db8::` for a key."""
    if isinstance(item.content, dict) and len(item.content) == 1:
        [(key, value)] = item.content.items()
        if key.endswith(":") and value.content is None:
            return f"{key}:"
    return item.text("a single value")


def matching(node: Node, pattern: str, wanted: str) -> str:
    text = node.text(wanted).strip()
    if not re.fullmatch(pattern, text):
        raise node.unexpected(wanted)
    return text


def line_of_text(node: Node) -> str:
    return matching(node, r"[^\0-\x1f\x7f]+", "one line of text")


def name(node: Node, text: str | None = None) -> str:
    """Of a jail, ring, action or blocklist. It stands in paths, labels and log lines."""
    text = node.text("a name") if text is None else text
    if len(text) > MAX_NAME_LENGTH or not re.fullmatch(NAME, text):
        raise node.error(
            f"{quoted(text)} cannot be a name: use up to {MAX_NAME_LENGTH} letters, digits, "
            '"_", "-" and ".", with neither of the last two first'
        )
    return text


def switch(node: Node) -> bool | None:
    """None if it is something else than true or false."""
    return _SWITCHES.get(node.content.lower()) if isinstance(node.content, str) else None


def boolean(node: Node) -> bool:
    if (value := switch(node)) is None:
        raise node.unexpected("true or false")
    return value


def choice(*choices: str) -> Callable[[Node], str]:
    def read(node: Node) -> str:
        text = node.text(f"one of {', '.join(choices)}").strip()
        if text.lower() not in choices:
            raise node.error(unknown("value", text, choices))
        return text.lower()

    return read


def _bounded(node: Node, value: Number, lowest: float, highest: float, wanted: str) -> Number:
    if not lowest <= value <= highest:
        raise node.unexpected(wanted)
    return value


def integer(lowest: int, highest: int) -> Callable[[Node], int]:
    wanted, form = f"a whole number from {lowest} to {highest}", r"\+?[0-9](_?[0-9]){0,18}"
    return lambda node: _bounded(node, int(matching(node, form, wanted)), lowest, highest, wanted)


def number(lowest: float, highest: float) -> Callable[[Node], float]:
    wanted, form = f"a number from {lowest:g} to {highest:g}", r"[0-9]+(\.[0-9]+)?"
    return lambda node: _bounded(node, float(matching(node, form, wanted)), lowest, highest, wanted)


def size(lowest: int, highest: int) -> Callable[[Node], int]:
    wanted = f"a size from {units.format_size(lowest)} to {units.format_size(highest)}"
    return lambda node: _bounded(
        node, parsed(node, units.parse_size, "a size"), lowest, highest, wanted
    )


def duration(node: Node) -> float:
    return parsed(node, units.parse_duration, "a duration")


def duration_within(lowest: float, highest: float, wanted: str) -> Callable[[Node], float]:
    return lambda node: _bounded(node, duration(node), lowest, highest, wanted)


def duration_or_zero(node: Node) -> float:
    return 0 if node.content in ("0", "0s") else duration(node)


def duration_or_forever(node: Node) -> float | None:
    return parsed(node, units.parse_bantime, "a duration or forever")


def folder_of(node: Node) -> Path:
    """Where a relative path starts: beside the file in which it is written."""
    return node.file.absolute().parent


def path(node: Node) -> Path:
    text = line_of_text(node)
    if text.startswith("~"):
        raise node.error(f'"~" is not expanded: write {quoted(text)} as a full path')
    return Path(os.path.normpath(folder_of(node) / text))


def mode(node: Node) -> int:
    wanted = 'an octal mode that lets the owner read and write, such as "0660"'
    return int(matching(node, r"(0o?)?[67][0-7][0-7]", wanted), 8)


def account(node: Node) -> str:
    return matching(node, r"[^\0- :/]{1,256}", "a user's or group's name or number")


def prose(node: Node) -> str:
    return " ".join(node.text().split())


def interface(node: Node) -> str:
    return matching(node, r"[^\0- /]{1,127}", "an interface")


def networks(node: Node) -> tuple[Network, ...]:
    return tuple(dict.fromkeys(map(_network, words(node))))


def _network(node: Node) -> Network:
    try:
        return parse_network(node.text())
    except ValueError:
        is_name = re.fullmatch(r"[\w.-]*[a-zA-Z]", node.text()[:256])
        hint = " (names go in `allowlists`)" if is_name else ""
        raise node.error(f"{quoted(node.text())} is not an IP address or network{hint}") from None


def listening_endpoint(node: Node) -> Endpoint:
    """A port alone is on loopback."""
    if isinstance(node.content, str) and node.content.isdecimal():
        return Endpoint("127.0.0.1", integer(1, 65535)(node))
    return endpoint(node)


def endpoint(node: Node, default_port: int | None = None) -> Endpoint:
    wanted = 'HOST:PORT, such as 127.0.0.1:9810 or "[::1]:9810"'
    found = re.fullmatch(
        r"(?:\[([0-9A-Fa-f:.]+(?:%[\w.-]+)?)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::([0-9]{1,5}))?",
        node.text(wanted).strip(),
        re.ASCII,
    )
    port = int(found[3] or default_port or 0) if found else 0
    if not found or not 0 < port < 65536:
        raise node.unexpected(wanted)
    return Endpoint(found[1] or found[2], port)
