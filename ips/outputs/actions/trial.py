"""Sends a made-up ban through one action, from a command's own process."""

import time
from collections.abc import Callable
from dataclasses import replace

from ips.base.errors import IpsError
from ips.host.sandbox import Reach, confine, identity
from ips.model.config import ActionSettings, CommandSettings, Config
from ips.model.geo import Place
from ips.outputs.actions import needs
from ips.outputs.actions.dispatcher import open_delivery
from ips.outputs.actions.notice import Notice
from ips.outputs.actions.program import Program, check_programs
from ips.outputs.actions.settings import naming
from ips.outputs.actions.transcript import Transcript
from ips.outputs.errors import DeliveryError
from ips.outputs.grants import Grants
from ips.protocol.requests import Table

# These are set aside for examples, so they are nobody's.
_ADDRESS = "192.0.2.1"
_PLACE = Place("ZZ", 64496, "Example Networks")


def try_action(config: Config, action: ActionSettings, show: Callable[[str], None]) -> None:
    """Raises IpsError unless it arrives. A process that sends is confined for good."""
    config, now = replace(config, actions={action.name: action}), int(time.time())
    line, place = f"a test: login failed from {_ADDRESS}", _PLACE if config.geo.paths else Place()
    ban = Notice("ban", _ADDRESS, "test", now, now + 600, 5, (line,), place)
    unban = replace(ban, kind="unban", failures=0, lines=())
    notices = [each for each in (ban, unban) if each.kind in action.events] or [ban]
    if isinstance(action, CommandSettings):
        check_programs(config)
        for notice in notices:
            _run(action, notice, Transcript((), show))
        return
    with naming(action):
        delivery = open_delivery(action, Table(Grants(lambda: [config], lambda: ()).rows()))
    account = identity.spare_account() if identity.is_root() else None
    confine(Reach(tcp_ports=needs(config).tcp_ports), account)  # root parses no reply
    transcript = delivery.transcript = Transcript(delivery.secrets, show)
    try:
        for batch in [notices] if delivery.gather else [[notice] for notice in notices]:
            delivery.deliver(batch, 0)
    except DeliveryError as error:
        raise IpsError(f'action "{action.name}": {transcript.masked(str(error))}') from None


def _run(action: CommandSettings, notice: Notice, transcript: Transcript) -> None:
    """Its arguments and variables are not shown, as they may hold secrets."""
    facts = {name: "" if fact is None else str(fact) for name, fact in notice.facts().items()}
    facts["lines"] = "\n".join(notice.safe_lines())
    variables = (f"IPS_{name.upper()}={fact}" for name, fact in facts.items())
    transcript.sent("\n".join((action.arguments[0], *variables)))
    Program().run(action, facts)
    transcript.received("exit status 0")
