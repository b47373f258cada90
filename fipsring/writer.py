"""The ring's writer for Python programs."""

import ctypes
import errno
import os
import socket
import struct
import weakref
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Self

from fipsring import library

RECORD_MAX_BYTES = 65536

_SHARE_LANES = 1
_CAUSES = {
    errno.EBADMSG: "Not a ring, or a damaged one",
    errno.EPROTONOSUPPORT: "The ring's format version is unknown",
    errno.ENOEXEC: "The ring was made for another C library or word size",
}


class Writer:
    """Never blocks. Threads may share one, and forked children may go on using it.

    `ring` is a path, or a name in $FIPSRING_DIR or else /run/ips/rings. Each thread that writes
    takes a lane; with `share_lanes`, only while it writes.
    """

    def __init__(self, ring: str | os.PathLike[str], *, share_lanes: bool = False) -> None:
        self._library = library.load()
        name = os.fsencode(ring if isinstance(ring, str) else os.path.abspath(ring))
        pointer = self._library.fipsring_open(name, _SHARE_LANES if share_lanes else 0)
        if not pointer:
            code = ctypes.get_errno()
            raise OSError(code, _CAUSES.get(code) or os.strerror(code), os.fspath(ring))
        self._ring = ctypes.c_void_p(pointer)
        self._release = weakref.finalize(self, self._library.fipsring_close, pointer)
        self._release.atexit = False  # other threads, and other exit handlers, may still log

    def write(self, text: str | bytes) -> bool:
        """Writes one text record. False if it was dropped."""
        encoded = _encode(text)
        return _was_written(self._library.fipsring_write(self._ring, encoded, len(encoded)))

    def write_failure(
        self, client: str | IPv4Address | IPv6Address, note: str | bytes = ""
    ) -> bool:
        """Writes one binary record: the client has failed once. False if it was dropped."""
        address, encoded = _socket_address(client), _encode(note)
        result = self._library.fipsring_write_failure(self._ring, address, encoded, len(encoded))
        return _was_written(result)

    def close(self) -> None:
        self._ring.value = None
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _encode(text: str | bytes) -> bytes:
    return text.encode(errors="backslashreplace") if isinstance(text, str) else bytes(text)


def _socket_address(client: str | IPv4Address | IPv6Address) -> bytes:
    address = ip_address(client) if isinstance(client, str) else client
    if address.version == 4:
        return struct.pack("=H2x4s8x", socket.AF_INET, address.packed)
    return struct.pack("=H6x16s4x", socket.AF_INET6, address.packed)


def _was_written(result: int) -> bool:
    if result == -errno.EBADF:
        raise ValueError("the ring writer is closed")
    return result == 0
