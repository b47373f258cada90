"""A command action in the daemon, which can run no program: it asks the root process."""

from collections.abc import Sequence
from contextlib import suppress

from ips.base.errors import IpsError
from ips.outputs.actions.delivery import Delivery
from ips.outputs.actions.notice import Notice
from ips.outputs.errors import DeliveryError
from ips.protocol.outputs import MAX_LINES_CHARACTERS, EndCommand, RunCommand
from ips.protocol.requests import Root


class Command(Delivery):
    def __init__(self, name: str, root: Root) -> None:
        self._name = name
        self._root = root

    def deliver(self, notices: Sequence[Notice], omitted: int) -> None:
        [notice] = notices
        request = RunCommand(
            self._name,
            notice.kind,
            notice.address,
            notice.jail,
            int(notice.since),
            None if notice.expires is None else int(notice.expires),
            notice.duration,
            notice.failures,
            "\n".join(notice.safe_lines())[:MAX_LINES_CHARACTERS],
            notice.place.country,
            notice.place.asn,
            notice.place.operator,
        )
        try:
            self._root.ask(request)
        except IpsError as error:
            raise DeliveryError(str(error)) from None

    def abort(self) -> None:
        with suppress(IpsError):  # root has ended, and its programs with it
            self._root.ask(EndCommand(self._name))
