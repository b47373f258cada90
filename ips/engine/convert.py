"""Between Python's values and the engine's."""

from collections.abc import Collection

from ips.base.addresses import Address, Network
from ips.engine._native import ffi, lib
from ips.engine.packing import FOREVER_NS as FOREVER_NS
from ips.engine.packing import CData as CData
from ips.engine.packing import pack_address as pack_address
from ips.engine.packing import pack_network as pack_network
from ips.engine.packing import to_ns as to_ns
from ips.engine.packing import unpack_address as unpack_address
from ips.engine.packing import unpack_network as unpack_network

# Held from here, since the objects of a cycle of references are finalized in any order.
_needed: dict[object, object] = {}


def to_c_networks(networks: Collection[Network]) -> CData:
    return ffi.from_buffer("struct ips_network[]", b"".join(map(pack_network, networks)))


def from_c_address(address: CData) -> Address:
    return unpack_address(bytes(ffi.buffer(ffi.addressof(address))))


def from_c_network(network: CData) -> Network:
    return unpack_network(bytes(ffi.buffer(ffi.addressof(network))))


def from_c_span(span: CData) -> bytes:
    return bytes(ffi.buffer(span.start, span.length)) if span.length else b""


def owned(pointer: CData, free: CData, needs: object = None) -> CData:
    """Frees a new C object along with its last Python reference.

    What it `needs` lives until after that, and must not refer back to it.
    """
    if pointer == ffi.NULL:
        raise MemoryError
    _needed[key := object()] = needs

    def release(pointer: CData, needed: dict[object, object] = _needed) -> None:
        free(pointer)
        del needed[key]

    return ffi.gc(pointer, release)


def address_set(networks: Collection[Network]) -> CData:
    pointer = lib.ips_address_set_new(to_c_networks(networks), len(networks))
    return owned(pointer, lib.ips_address_set_free)
