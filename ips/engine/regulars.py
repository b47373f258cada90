"""The shield's table of regulars, as memory that the workers write failures and logins to."""

import mmap
from collections.abc import Sequence
from typing import Literal

from ips.base.addresses import Address
from ips.base.clock import now_ns
from ips.engine._native import ffi, lib
from ips.engine.convert import CData, pack_address, to_ns
from ips.model.jail import Jail
from ips.model.shield import Shield, ShieldStatus

Standing = Literal["stranger", "visitor", "regular", "lapsed"]
CAPACITY: int = lib.IPS_REGULAR_BUCKETS * lib.IPS_REGULAR_WAYS

_STANDINGS: tuple[Standing, ...] = ("stranger", "visitor", "regular", "lapsed")


class Regulars:
    def __init__(self, descriptor: int, shields: Sequence[Shield], clock_offset_ns: int) -> None:
        """The descriptor may be closed afterwards."""
        size = (lib.IPS_REGULAR_BUCKETS + 1) * ffi.sizeof("struct ips_regular_bucket")
        self.memory = mmap.mmap(descriptor, size)
        self._table = ffi.from_buffer("struct ips_regular_bucket[]", self.memory)
        self._shields, self._clock_offset_ns = shields, clock_offset_ns

    def heard_from(self, jail: Jail) -> CData:
        """A jail speaks for the ports that its bans would close."""
        ports = jail.policy.ports
        return self._standings(
            [
                shield.service
                for shield in self._shields
                if not ports or any(p.holds(shield.protocol, shield.port) for p in ports)
            ]
        )

    def standing(self, address: Address, status: ShieldStatus) -> Standing:
        kind: int = lib.ips_standings_read(
            self._standings([]),
            ffi.from_buffer("struct ips_address[]", pack_address(address)),
            status.shield.service,
            status.up_since_ns or now_ns(),
            to_ns(status.shield.regular_after),
        )
        return _STANDINGS[kind]

    def count(self) -> int:
        return int(lib.ips_standings_count(self._standings([])))

    def _standings(self, services: list[int]) -> CData:
        fields = self._table, self._clock_offset_ns, len(services), services
        return ffi.new("struct ips_standings *", fields)
