"""A real dispatcher, on whatever OpenCL device there is. `make test` installs PoCL."""

import socket
from contextlib import contextmanager
from pathlib import Path

from ips.engine.packets.offload import Offload
from ips.host.dispatcher import Dispatcher
from ips.protocol.dispatcher import Failed, Ready, receive, send
from tests.needs import need


def need_opencl():
    need(any(Path("/etc/OpenCL/vendors").glob("*.icd")), "an OpenCL device (pocl-opencl-icd)")


@contextmanager
def offloading(rules, policy):
    """With no trial, so that `auto` uses even a slow device."""
    offload, dispatcher = Offload(rules, policy), Dispatcher()
    try:
        send(dispatcher.socket, offload.orders())
        assert isinstance(news := receive(dispatcher.socket, Ready | Failed), Ready), news
        yield offload
    finally:
        dispatcher.socket.shutdown(socket.SHUT_RDWR)
        dispatcher.end()
        dispatcher.socket.close()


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
