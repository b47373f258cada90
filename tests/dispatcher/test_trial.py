"""`auto` uses a device only if it wins the trial."""

from contextlib import closing

import pytest

from ips.engine.packets.offload import Offload
from ips.host.dispatcher import Dispatcher
from ips.protocol.descriptor import Descriptor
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
    with started('content:"evil";', dispatcher := Dispatcher()) as gpu:
        assert (gpu.status.state, gpu.status.speed, gpu.problem) == (state, speed, None)
        assert (gpu.offload is not None) == (state == "ready")
        if state == "slower":
            wait_until(lambda: not dispatcher.is_running(), "the device to be let go")
    wait_until(lambda: not dispatcher.is_running(), "the dispatcher to end")


def test_rules_with_nothing_to_search_for_are_a_warning():
    with started("dsize:>9;", dispatcher := Dispatcher()) as gpu:
        assert gpu.problem.endswith("no rule has a `content` to search for")
    wait_until(lambda: not dispatcher.is_running(), "the dispatcher to end")
