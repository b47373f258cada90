"""Inspects capture files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ips.base.errors import IpsError
from ips.engine._native import ffi, lib
from ips.engine.convert import owned
from ips.engine.packets.hits import Hit, from_c_hit, read_counts
from ips.engine.packets.in_use import InUse
from ips.engine.packets.ruleset import Ruleset
from ips.model.jail import Inspection

if TYPE_CHECKING:
    from ips.engine.packets.offload import Offload

BATCH_PACKETS: int = lib.IPS_INSPECTOR_BATCH

_CHUNK_BYTES = 1 << 19  # stays in the cache between reading and inspecting
_OFFLOADED_CHUNK_BYTES = 1 << 23  # a chunk is the worker's queue, and a device needs a long one


@dataclass(frozen=True)
class Ending:
    """How a file ended."""

    used_bytes: int
    is_cut_short: bool = False
    is_damaged: bool = False
    unknown_link: int = 0
    unknown_link_packets: int = 0


class Replay:
    """Flows go on from one file to the next."""

    def __init__(self, rules: Ruleset, limits: Inspection, batch: int = BATCH_PACKETS) -> None:
        self._in_use, sizes = InUse(rules), [limits.max_flows, limits.reassembly_bytes]
        pointer = lib.ips_replay_new(rules.handle, sizes, batch)
        self._handle = owned(pointer, lib.ips_replay_free, needs=self._in_use)
        self._result = ffi.new("struct ips_replay_result *")
        self.ending = Ending(0)  # of the last file

    def set_offload(self, offload: "Offload | None") -> None:
        """At any time, also from `read_into`."""
        self._in_use.switch_offload(lib.ips_replay_set_offload, self._handle, offload)

    def read(self, read_into: Callable[[memoryview], int]) -> Iterator[Hit]:
        """Reads one file to its end. Raises IpsError if it is not a capture."""
        lib.ips_replay_next_file(self._handle)
        buffer, filled, used_bytes = bytearray(_CHUNK_BYTES), 0, 0
        status = lib.IPS_PCAP_NEEDS_MORE
        while status == lib.IPS_PCAP_NEEDS_MORE:
            if filled == len(buffer):
                buffer = buffer + bytes(len(buffer))  # for a record that is larger
            if self._in_use.offload and len(buffer) < _OFFLOADED_CHUNK_BYTES:
                buffer = buffer.ljust(_OFFLOADED_CHUNK_BYTES, b"\0")
            if not (count := read_into(memoryview(buffer)[filled:])):
                break
            filled, start = filled + count, 0
            status = lib.IPS_PCAP_FRAME
            while status == lib.IPS_PCAP_FRAME:
                start += self.feed(memoryview(buffer)[start:filled])
                status = self._result.status
                yield from self._hits()
            buffer[: filled - start] = buffer[start:filled]
            filled, used_bytes = filled - start, used_bytes + start

        if status == lib.IPS_PCAP_UNKNOWN_VERSION:
            raise IpsError("its format is of a version that is not known")
        if status == lib.IPS_PCAP_NOT_A_CAPTURE or (not used_bytes and filled < 4):
            raise IpsError("it is not a pcap or pcapng file" if filled else "it is empty")
        self.ending = Ending(
            used_bytes,
            is_cut_short=status == lib.IPS_PCAP_NEEDS_MORE and filled > 0,
            is_damaged=status == lib.IPS_PCAP_DAMAGED,
            unknown_link=self._result.unknown_link,
            unknown_link_packets=self._result.unknown_link_frames,
        )

    def feed(self, data: memoryview) -> int:
        """One step of `read`, whose hits the next step drops. Returns how many bytes it used."""
        lib.ips_replay_feed(self._handle, ffi.from_buffer(data), len(data), self._result)
        return int(self._result.used_bytes)

    def finish(self) -> list[Hit]:
        """After the last file: the hits of messages that were still open."""
        lib.ips_replay_finish(self._handle, self._result)
        return self._hits()

    def counts(self) -> dict[str, int]:
        return read_counts(lib.ips_replay_read_counts, self._handle)

    def _hits(self) -> list[Hit]:
        if self._result.out_of_memory:
            raise MemoryError
        return [from_c_hit(self._result.hits[i]) for i in range(self._result.hit_count)]
