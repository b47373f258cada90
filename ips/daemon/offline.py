"""`list`, `unban` and `detach` with no daemon: bans outlive it, in the kernel and in the store."""

from collections.abc import Iterator
from contextlib import suppress

from ips.addresses import Network
from ips.bans import offline as store
from ips.bans.model import NotStored, Unban
from ips.config.model import Locations
from ips.control.protocol import Message
from ips.control.request import Request
from ips.daemon.lock import FolderBusy, owning
from ips.daemon.unbanning import UnbanAnswer, banned_by, targets
from ips.daemon.wire import AnyBan, UnixClock
from ips.engine.bans import now_ns
from ips.errors import IpsError
from ips.firewall import offline as kernel
from ips.fleet.journal import note_offline
from ips.host.protected import covers
from ips.jails.model import Jail

_LOCK_PATIENCE_S = 1  # for another such command, or a daemon that is stopping


def list_bans(locations: Locations, jail: str | None) -> Iterator[Message]:
    """Those that the kernel enforces."""
    clock = UnixClock()
    return (
        clock.ban(ban) for ban in kernel.list_bans(locations.pin_dir) if jail in (None, ban.jail)
    )


def has_stored_bans(locations: Locations) -> bool:
    with suppress(IpsError):
        return any(store.stored_bans(locations.state_dir))
    return False


def unban(locations: Locations, fields: Message) -> Message:
    request, answer = Request(fields), UnbanAnswer()
    jail = request.optional_text("jail")
    with owning(locations, _LOCK_PATIENCE_S):
        lifted: dict[Network | None, list[AnyBan]] = {}
        for target in targets(request):
            try:
                stored = store.unban(locations.state_dir, target, jail)
            except NotStored as error:
                stored = []
                answer.not_stored(error)
            try:
                note_offline(locations.state_dir, Unban(target, jail, now_ns()))
            except NotStored as error:
                answer.not_stored(error)
            bans: list[AnyBan] = [*stored, *_lift(locations, target, jail)]
            lifted[target] = list({(ban.client, ban.jail): ban for ban in bans}.values())
        causes: dict[Network, list[str]] = {target: [] for target in lifted if target}
        for ban in kernel.list_bans(locations.pin_dir):
            for target, found in causes.items():
                if covers(ban.client, target):
                    found.append(banned_by(ban))
    for target, bans in lifted.items():
        answer.add(target, len(bans), bans, causes[target] if target else [])
    return answer.result


def detach(locations: Locations) -> list[str]:
    try:
        with owning(locations, _LOCK_PATIENCE_S):
            return kernel.detach(locations.pin_dir)
    except FolderBusy as error:
        raise IpsError(
            f"{error}; stop it first (`systemctl stop ips`), "
            "or let everyone through with `ips unban --all`"
        ) from None


def _lift(locations: Locations, target: Network | None, jail: str | None) -> Iterator[AnyBan]:
    for network in Unban(target, jail, 0).networks:
        yield from kernel.lift_bans(locations.pin_dir, network, jail, within=True)
    if target and target.version == 6 and target.prefixlen > Jail.ipv6_prefix:
        client = target.supernet(new_prefix=Jail.ipv6_prefix)
        yield from kernel.lift_bans(locations.pin_dir, client, jail)
