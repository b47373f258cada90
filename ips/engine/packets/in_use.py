"""What an inspector's C side points at, and so must stay alive."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ips.engine._native import ffi
from ips.engine.convert import CData

if TYPE_CHECKING:
    from ips.engine.packets.offload import Offload
    from ips.engine.packets.ruleset import Ruleset


@dataclass
class InUse:
    rules: "Ruleset"
    offload: "Offload | None" = None

    def switch_offload(self, switch: CData, handle: CData, offload: "Offload | None") -> None:
        """`switch` is the C function that gives `handle` its offload."""
        assert not offload or offload.rules is self.rules
        if offload is not self.offload:
            has_room = switch(handle, offload.handle if offload else ffi.NULL)
            self.offload = offload  # some lanes may have it even if others found no room
            if not has_room:
                raise MemoryError
