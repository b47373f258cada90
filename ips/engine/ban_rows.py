"""Between packed bans and the store's rows, with no Python statement for each ban."""

import struct
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

from ips.engine._native import ffi, lib
from ips.engine.ban_records import BAN, EventBatch

COLUMNS = "client, ended_by, jail, origin, repeats, since_ns, expires_ns, ends_ns, failures"
WIDTH = len(COLUMNS.split())

_ROW = "17sBHHHqqqI4x"  # struct ips_ban_row
_ROW_BYTES = ffi.sizeof("struct ips_ban_row")
_JAILS, _ORIGINS = slice(2, None, WIDTH), slice(3, None, WIDTH)


class BanRows:
    """The rows for batches of one table's events, sorted by client."""

    def __init__(self, batches: Sequence[EventBatch], offset_ns: int) -> None:
        self._names = batches[0].names
        packed = b"".join(batch.packed for batch in batches)
        events = ffi.from_buffer("struct ips_ban_event[]", packed)
        self._rows = bytearray(len(events) * _ROW_BYTES)
        rows = ffi.from_buffer("struct ips_ban_row[]", self._rows)
        self._count: int = lib.ips_ban_rows_from_events(events, len(events), offset_ns, rows)

    def __len__(self) -> int:
        return self._count

    def values(self, start: int, count: int) -> list[Any]:
        """The COLUMNS of those rows, one row after another."""
        values = list(struct.unpack_from("=" + _ROW * count, self._rows, start * _ROW_BYTES))
        values[_JAILS] = map(self._names.jails.__getitem__, values[_JAILS])
        values[_ORIGINS] = map(self._names.origins.__getitem__, values[_ORIGINS])
        return values


def pack_columns(
    clients: bytes,
    jails: Iterable[int],
    origins: Iterable[int],
    numbers: tuple[str, str, str],
    offset_ns: int,
) -> bytes:
    """`numbers` are repeats, since and expiry, with commas. ValueError if they make no sense."""
    networks = ffi.from_buffer("struct ips_network[]", clients)
    ids = [ffi.from_buffer("uint16_t[]", array("H", column)) for column in (jails, origins)]
    count = len(networks)
    bans = bytearray(count * BAN.size)
    texts = [column.encode() for column in numbers]
    sound = len(ids[0]) == len(ids[1]) == len(clients) / ffi.sizeof("struct ips_network")
    if not sound or not lib.ips_ban_rows_to_bans(
        networks, *ids, *texts, count, offset_ns, ffi.from_buffer("struct ips_ban[]", bans)
    ):
        raise ValueError("a client or a time is malformed")
    return bytes(bans)
