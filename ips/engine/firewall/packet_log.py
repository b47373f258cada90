"""The ring into which the XDP program logs packets while somebody listens."""

import struct
from collections.abc import Collection
from enum import IntEnum
from typing import NamedTuple

from ips.engine._firewall import ffi, lib
from ips.engine.firewall.bpf import Map
from ips.engine.firewall.handle import owned
from ips.engine.firewall.xdp import XdpMaps, clock_offset_ns

SNAP_BYTES: int = lib.IPS_XDP_SNAP_BYTES
_BATCH_PACKETS = 4096
_RECORD = struct.Struct(f"=qIIHHB?2x{SNAP_BYTES}s")  # struct ips_xdp_packet


class Verdict(IntEnum):
    PASSED = lib.IPS_XDP_PASSED
    ALLOWED = lib.IPS_XDP_ALLOWED  # would have been dropped, but for the allowlist
    BANNED = lib.IPS_XDP_BANNED
    BLOCKLISTED = lib.IPS_XDP_BLOCKLISTED
    SHIELDED = lib.IPS_XDP_SHIELDED


class LoggedPacket(NamedTuple):
    time_ns: int
    interface: int
    length: int
    verdict: int
    jail_slot: int  # if it was banned
    has_ethernet: bool
    data: bytes  # its first SNAP_BYTES


class PacketRing:
    def __init__(self, ring_bytes: int) -> None:
        self.map = Map(
            lib.bpf_map_create(lib.BPF_MAP_TYPE_RINGBUF, b"ips_packets", 0, 0, ring_bytes, ffi.NULL)
        )
        self._reader = owned(lib.ips_packet_log_new(self.map.fd), lib.ips_packet_log_free)
        self._batch = ffi.new("struct ips_xdp_packet[]", _BATCH_PACKETS)

    def read(self) -> list[LoggedPacket]:
        """Does not wait."""
        count = lib.ips_packet_log_read(self._reader, self._batch, _BATCH_PACKETS)
        records = _RECORD.iter_unpack(ffi.buffer(self._batch, count * _RECORD.size))
        offset_ns = clock_offset_ns()
        return [
            LoggedPacket(
                ns + offset_ns, interface, length, verdict, jail, ethernet, data[:captured]
            )
            for ns, interface, length, captured, jail, verdict, ethernet, data in records
        ]


def start_logging(maps: XdpMaps, ring: PacketRing, verdicts: Collection[Verdict]) -> None:
    maps.maps["monitor_ring"].nest(0, ring.map)
    _want(maps, sum(1 << verdict for verdict in verdicts))


def stop_logging(maps: XdpMaps) -> None:
    """Once it returns, the ring and the counters stand still."""
    maps.maps["monitor_ring"].nest(0, None)
    _want(maps, 0)


def is_logging(maps: XdpMaps) -> bool:
    return bool(maps.maps["monitor"].read(0, ffi.new("struct ips_xdp_monitor *")).verdicts)


def _want(maps: XdpMaps, verdicts: int) -> None:
    maps.maps["monitor"].write(0, ffi.new("struct ips_xdp_monitor *", [verdicts]))
