"""An interface as a source for the engine's workers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ips.engine._native import ffi, lib
from ips.engine.packets.hits import Hit, from_c_hit, read_counts
from ips.engine.packets.in_use import InUse
from ips.engine.source import Source, opened
from ips.model.jail import Inspection

if TYPE_CHECKING:
    from ips.engine.packets.offload import Offload
    from ips.engine.packets.ruleset import Ruleset


class PacketSource(Source):
    """Reads the rings of AF_PACKET sockets. `blocks` is their size and number. Raises OSError."""

    def __init__(
        self,
        name: str,
        fds: Sequence[int],
        blocks: tuple[int, int],
        rules: "Ruleset",
        limits: Inspection,
    ) -> None:
        sizes = [limits.max_flows, limits.reassembly_bytes]
        pointer = lib.ips_packet_source_new(fds, len(fds), blocks, rules.handle, sizes)
        self._in_use = InUse(rules)
        super().__init__(name, opened(pointer), needs=self._in_use)

    def set_rules(self, rules: "Ruleset") -> None:
        """Connections that are open stay verified. The old rules' offload ends."""
        if rules is not self._in_use.rules:
            if not lib.ips_packet_source_set_rules(self.handle, rules.handle):
                raise MemoryError
            self._in_use.rules, self._in_use.offload = rules, None

    def set_offload(self, offload: "Offload | None") -> None:
        self._in_use.switch_offload(lib.ips_packet_source_set_offload, self.handle, offload)

    def take_alerts(self, most: int) -> list[Hit]:
        alerts = ffi.new("struct ips_alert[]", most)
        count = lib.ips_packet_source_take_alerts(self.handle, alerts, most)
        return [from_c_hit(alerts[i]) for i in range(count)]

    def counts(self) -> dict[str, int]:
        return read_counts(lib.ips_packet_source_read_counts, self.handle)
