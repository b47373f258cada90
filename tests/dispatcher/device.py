"""A real dispatcher, on whatever OpenCL device there is. `make test` installs PoCL."""

import mmap
import socket
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from ips.engine.packets.offload import Offload
from ips.host.dispatcher import DispatcherProcess
from ips.protocol.dispatcher import Failed, Ready, receive, send
from tests.needs import need


def need_opencl():
    need(any(Path("/etc/OpenCL/vendors").glob("*.icd")), "an OpenCL device (pocl-opencl-icd)")


@contextmanager
def offloading(rules, policy):
    """With no trial, so that `auto` uses even a slow device."""
    offload, dispatcher = Offload(rules, policy), DispatcherProcess()
    try:
        send(dispatcher.socket, offload.orders())
        assert isinstance(news := receive(dispatcher.socket, Ready | Failed), Ready), news
        yield offload
    finally:
        dispatcher.socket.shutdown(socket.SHUT_RDWR)
        dispatcher.end()
        dispatcher.socket.close()


@contextmanager
def instantly(rules, policy):
    """A stand-in that answers at once, and finds nothing but the seal. No device is faster."""
    offload = Offload(rules, policy)
    orders = offload.orders()
    layout, batches = orders.layout, socket.socket(fileno=orders.batches.detach())
    words = memoryview(mmap.mmap(orders.slots.fileno(), 0)).cast("I")
    zeros = memoryview(bytes(layout.slot_bytes)).cast("I")

    def answer():
        with suppress(OSError):
            while number := batches.recv(1):
                slot = words[number[0] * layout.slot_bytes // 4 :]
                if length := slot[layout.length_offset // 4]:
                    cell, offset = divmod(length - 8, layout.cell_bytes)
                    cells, last = slot[layout.cells_offset // 4 :], cell * layout.cell_words
                    cells[:last] = zeros[:last]
                    cells[last] = 1
                    cells[last + 1] = len(offload.literals) * layout.cell_bytes + offset
                batches.send(number)

    (thread := threading.Thread(target=answer)).start()
    try:
        yield offload
    finally:
        batches.shutdown(socket.SHUT_RDWR)
        thread.join()
        batches.close()


def dispatchers_of(parent):
    """The processes that have the driver loaded: each is the child of a keeper."""

    def children(pid):
        found = Path(f"/proc/{pid}/task").glob("*/children")
        return [int(child) for listing in found for child in listing.read_text().split()]

    def is_keeper(pid):
        return b"\0ips.dispatcher\0" in Path(f"/proc/{pid}/cmdline").read_bytes()

    return [pid for keeper in filter(is_keeper, children(parent)) for pid in children(keeper)]


def is_gone(pid):
    return not Path(f"/proc/{pid}").exists()
