"""`ips why`."""

import time
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import to_builtins

from ips.base.terminal import printable
from ips.cli.arguments import ADDRESS, complete_banned
from ips.cli.display import (
    ban_length,
    banned_traffic,
    local_time,
    plural,
    print_json,
    rough_duration,
    tell,
)
from ips.cli.options import config_option, json_option
from ips.cli.places import Places
from ips.model.endings import EARLY_ENDINGS
from ips.protocol.client import NoDaemon, call_any
from ips.protocol.commands import ExplainedBan, Explanation, ListedBan, Why

_STANDINGS = {
    "regular": "a regular: it always gets in",
    "stranger": "a stranger: it shares the strangers' rate",
    "visitor": "a stranger still: it has come only lately",
    "lapsed": "a stranger for now: it was a regular, and has failed lately",
}


@click.command()
@config_option
@click.argument("address", type=ADDRESS, shell_complete=complete_banned)
@json_option
def command(config_path: Path | None, address: str, as_json: bool) -> None:
    """Tell why an address is banned, or what protects it. Works without the daemon."""
    answer = _ask(config_path, Why(address))
    places = Places(config_path)
    place = places.describe(answer.address)
    answer.notes += places.lookup.warnings()
    if as_json:
        print_json(to_builtins(answer) | places.fields(answer.address))
        return
    headline, *rest = map(printable, _lines(answer, place))
    click.echo("\n".join([click.style(headline, bold=True), *rest]))
    for note in answer.notes:
        tell(note)


def _ask(config_path: Path | None, request: Why) -> Explanation:
    from ips.languages.config import load_locations

    locations = load_locations(config_path)
    try:
        return call_any(locations.runtime_dir, request)
    except NoDaemon:
        from ips.bans.commands.why import why
        from ips.cli.offline import Offline

    offline = Offline(config_path, locations)
    answer = why(offline.bans, offline, request)
    answer.notes.insert(
        0,
        "the daemon is not running: failures are not being counted, and the allowlist and "
        "blocklists are those that it would start with",
    )
    if offline.trouble:
        answer.full_table = None  # max_bans is not known
        answer.notes.append(f"what protects or lists it may be missing: {offline.trouble}")
    return answer


def _lines(answer: Explanation, place: str) -> Iterator[str]:
    yield f"{answer.address} {_verdict(answer)}"
    if place:
        yield f"  from {place}"
    for entry in answer.protected:
        yield f"  {entry.network}: {entry.reason}"
    for jail in answer.ignored_by:
        yield f'  jail "{jail}" has it in its own ignoreip'
    for name in answer.blocklists:
        yield f"  listed in {name}"
    for count in answer.counts:
        tally = f"{count.failures:,} of {plural(count.maxretry, 'failure')}"
        window = rough_duration(count.findtime)
        yield f"  [{count.jail}] {count.address} has {tally} within {window}"
    for shield in () if answer.protected or answer.bans else answer.shield:
        state, standing = "up" if shield.up else "down", _STANDINGS.get(shield.standing)
        yield f"  the shield on {shield.port} is {state}, and it is {standing}"
    if full := answer.full_table:
        yield (
            f'  the ban table is full ({plural(full.capacity, "ban")}): jail "{full.jail}" '
            f"holds {full.banned:,}, so its new bans may be refused; raise max_bans"
        )
    for ban in answer.bans:
        ports = f", on {banned_traffic(ban.ports)}" if ban.ports else ""
        left = f" ({rough_duration(ban.expires - time.time())} left)" if ban.expires else ""
        yield ""
        yield f"[{ban.jail}] {ban.address}{ports}{_origin(ban)}"
        length = ban_length(ban.since, ban.expires)
        yield f"  since {local_time(ban.since)}, {length}{left}"
        yield from _evidence(ban)
    if warnings := answer.warnings:
        yield from ("", *(f"warning: {warning}" for warning in warnings))
    if inside := answer.inside:
        total = answer.inside_count
        yield from ("", "Bans inside it" + f", {len(inside)} of {total:,}" * (total > len(inside)))
        for inner in inside:
            yield f"  {_start(inner)}, {ban_length(inner.since, inner.expires)}"
    if answer.history:
        yield from ("", "Earlier bans, newest first")
    for number, earlier in enumerate(answer.history):
        lasted = rough_duration(earlier.ended - earlier.since)
        ending = EARLY_ENDINGS.get(earlier.ending, earlier.ending)
        yield f"  {_start(earlier)}, {ending} after {lasted}"
        if number == 0 and not answer.bans:
            yield from (f"  {line}" for line in _evidence(earlier))


def _verdict(answer: Explanation) -> str:
    if answer.protected:
        covered = answer.bans or answer.blocklists
        return "is protected" + (", and gets through in spite of what follows" if covered else "")
    if answer.bans:
        drops = answer.blocklists or any(ban.ports != ["none"] for ban in answer.bans)
        return "is banned" if drops else "gets through: it is banned only by jails that watch"
    if answer.blocklists:
        return "is on a blocklist"
    inside = answer.inside_count
    return f"has {plural(inside, 'ban')} inside it" if inside else "is not banned"


def _start(ban: ListedBan) -> str:
    return f"{local_time(ban.since)}  [{ban.jail}] {ban.address}{_origin(ban)}"


def _origin(ban: ListedBan) -> str:
    return f", by {ban.origin}" if ban.origin else ""


def _evidence(ban: ExplainedBan) -> Iterator[str]:
    if ban.reason:
        yield f"  reason: {ban.reason}"
    if ban.failures:
        yield f"  after {plural(ban.failures, 'failure')}{':' if ban.lines else ''}"
    yield from (f"    {line}" for line in ban.lines)
