"""`auto` uses a device only if it wins the trial, and says why it does not."""

import socket
from contextlib import closing
from types import SimpleNamespace

import pytest

from ips.engine.packets.offload import Offload
from ips.host.dispatcher import DispatcherProcess
from ips.protocol.descriptor import Descriptor
from ips.protocol.dispatcher import send_failure
from ips.sources.packets.gpu import JailGpu, policy_for
from tests.dispatcher.device import need_opencl
from tests.lab import wait_until
from tests.languages.signatures.inspecting import compiled, rule


def started(options, dispatcher):
    def connect():
        return Descriptor(dispatcher.socket.detach())

    gpu = JailGpu(compiled(rule(options)), policy_for("auto", is_live=True), connect)
    gpu.await_start()
    return closing(gpu)


@pytest.mark.parametrize(("speed", "state"), [(0.99, "slower"), (1.5, "ready")])
def test_trial_decides(monkeypatch, speed, state):
    need_opencl()
    monkeypatch.setattr(Offload, "trial", lambda _: speed)
    with started('content:"evil";', dispatcher := DispatcherProcess()) as gpu:
        assert (gpu.status.state, gpu.status.speed, gpu.problem) == (state, speed, None)
        assert (gpu.offload is not None) == (state == "ready")
        if state == "slower":
            wait_until(lambda: not dispatcher.is_running(), "the device to be let go")
    wait_until(lambda: not dispatcher.is_running(), "the dispatcher to end")


def test_reason_of_a_dispatcher_that_never_read_its_orders_is_told():
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    ours.send(b"orders")
    send_failure(theirs, "no room")
    theirs.close()
    with started('content:"evil";', SimpleNamespace(socket=ours)) as gpu:
        assert gpu.problem == "no GPU is in use, so the CPU searches: no room"


def test_rules_with_nothing_to_search_for_are_a_warning():
    with started("dsize:>9;", dispatcher := DispatcherProcess()) as gpu:
        assert gpu.problem.endswith("no rule has a `content` to search for")
    wait_until(lambda: not dispatcher.is_running(), "the dispatcher to end")
