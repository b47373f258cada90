"""From one of Fail2Ban's jails to ours."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ips.base.addresses import Network, parse_network
from ips.base.units import MAX_DURATION
from ips.languages.config.jails import RESERVED_NAMES
from ips.languages.config.lists import HOST_NAME
from ips.languages.config.node import quoted
from ips.languages.fail2ban.escalation import escalation_of
from ips.languages.fail2ban.files import read_text
from ips.languages.fail2ban.filters import build_filter
from ips.languages.fail2ban.section import JailSection
from ips.languages.fail2ban.sources import sources_of
from ips.languages.patterns.dates import parse_zone
from ips.model.jail import BanPolicy, Filter, Jail
from ips.model.notation import MAX_NAME_LENGTH

_MAX_RETRY = 1_000_000
_REMARK = re.compile("[#;].*")
_READ_AS_UTF8 = ("", "auto", "utf-8", "utf8", "ascii", "us-ascii")
# A jail may set these and leave them unused, and lose nothing by it.
_IDLE_OPTIONS = (
    *("port", "protocol", "chain", "mode", "logpath", "banaction", "banaction_allports"),
    *("ignorecache", "skip_if_nologs", "systemd_if_nologs"),
)


def our_name(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]|^[.-]", "_", name)[:MAX_NAME_LENGTH]
    return f"{name}_" if name in RESERVED_NAMES else name


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,]+", text)


def _ignored_in_remarks(jail: JailSection) -> Iterator[Network]:
    """Within a line `#` starts no comment, so Fail2Ban spares the addresses after it."""
    for word in _words(" ".join(_REMARK.findall(jail.text("ignoreip")))):
        with suppress(ValueError):
            yield parse_network(word)
            jail.note("ignoreip", f"{word} stands after a #, but Fail2Ban spares it, so it is kept")


def _ignored_words(jail: JailSection, text: str, *, in_file: bool = False) -> Iterator[str]:
    for word in _words(_REMARK.sub("", text)):
        path = Path(re.sub("^file:(?://)?", "", word))
        if word.startswith("file:") and not in_file and os.path.isfile(path):
            jail.note("ignoreip", f"what {path} holds now is copied; the file is not followed")
            yield from _ignored_words(jail, read_text(path), in_file=True)
        else:
            yield word


def _ignored(jail: JailSection, text: str) -> Iterator[Network]:
    for word in _ignored_words(jail, text):
        try:
            yield parse_network(word)
        except ValueError:
            if not re.fullmatch(HOST_NAME, word):
                jail.note("ignoreip", f"{quoted(word)} is left out: it is no address or host name")


def ignored_names(jails: Collection[JailSection]) -> list[str]:
    """The hosts in any jail's `ignoreip`. An allowlist of them holds for every jail."""
    words = {jail: list(_ignored_words(jail, jail.text("ignoreip"))) for jail in jails}
    found = {word: jail for jail in jails for word in words[jail] if re.fullmatch(HOST_NAME, word)}
    for name, jail in found.items():
        if not all(name in each for each in words.values()):
            jail.note("ignoreip", f"{name} is now spared by every jail")
    return list(found)


def _with_zone(jail: JailSection, log_filter: Filter) -> Filter:
    if zone := jail.text("logtimezone"):
        try:
            return replace(log_filter, zone_seconds=parse_zone(zone))
        except ValueError as error:
            jail.note("logtimezone", f"{error}; stamps are read as local time")
    return log_filter


def _note_differences(jail: JailSection) -> None:
    if jail.text("ignorecommand"):
        jail.note("ignorecommand", "not carried over: whom it spared can be banned; use `ignoreip`")
    if jail.text("logencoding").lower() not in _READ_AS_UTF8:
        jail.note("logencoding", "not carried over: logs are read as UTF-8")
    if not jail.switch("ignoreself", default=True):
        jail.note("ignoreself", "the host's own addresses stay protected; see `protect`")
    if jail.text("maxmatches") not in ("", jail.text("maxretry")):
        jail.note("maxmatches", "not carried over: a ban keeps its last five lines")


def note_unread(jail: JailSection) -> None:
    """Once all else has been read."""
    for entry in jail.unread():
        if entry.key not in _IDLE_OPTIONS:
            jail.notes.add(
                entry.origin, f"{entry.key}: nothing uses this option, so it is left out"
            )


def jail_of(jail: JailSection) -> Jail:
    """All but what its actions say."""
    if (name := our_name(jail.name)) != jail.name:
        jail.notes.add(jail.origin, f'the jail is now named "{name}"')
    definition = jail.filter
    log_filter = build_filter(definition.get, definition.undefined, jail.notes)
    usedns = definition.get("usedns")
    if usedns and str(usedns).strip().lower() not in ("no", "false"):
        advice = "a line that gives a host's name in place of an address blames nobody"
        jail.notes.add(usedns.origin, f"usedns: not carried over: {advice}")
    if (bantime := jail.duration("bantime", 600)) == 0:
        jail.note("bantime", "a ban of no length becomes one of a second")
        bantime = 1
    _note_differences(jail)
    ignored = (*_ignored(jail, jail.text("ignoreip")), *_ignored_in_remarks(jail))
    return Jail(
        name,
        _with_zone(jail, log_filter),
        maxretry=jail.count("maxretry", 3, _MAX_RETRY),
        findtime=min(max(jail.number("findtime", 600), 0.001), MAX_DURATION),
        ignoreip=tuple(dict.fromkeys(ignored)),
        policy=BanPolicy(bantime, escalation=escalation_of(jail, bantime)),
        sources=sources_of(jail),
    )
