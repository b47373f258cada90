"""A worker looks ahead in a real capture ring."""

import gc
import random
import socket
import weakref
from contextlib import contextmanager

import pytest

from ips.engine.bans import BanTable
from ips.engine.engine import Engine
from ips.engine.packets.offload import Offload, Policy
from ips.engine.packets.source import PacketSource
from ips.model.jail import Inspection, Jail
from ips.sources.packets.capture import open_capture, ring_blocks
from tests.dispatcher.device import instantly, need_opencl, offloading
from tests.lab import wait_until
from tests.languages.signatures.inspecting import compiled, rule

ANY_UDP = "udp any any -> any any"
PATIENT = Policy(always=True, patience_s=600, hung_s=600)


@pytest.fixture
def rules():
    """The second needs no search, and matches the same packets."""
    return compiled(rule('content:"evil";', 1, ANY_UDP) + rule("dsize:704;", 2, ANY_UDP))


class Ring:
    """Nobody reads it but within `being_read`."""

    def __init__(self, host, offload, size):
        with host.entered():
            (ring,) = open_capture("lo", size, rings=1)
        blocks, limits = ring_blocks(size, rings=1), Inspection(max_flows=1024)
        self.source = PacketSource("lo", [ring.fileno()], blocks, offload.rules, limits)
        self.source.set_offload(offload)
        self._loop, self._sent = host.socket(kind=socket.SOCK_DGRAM), 0
        self._loop.bind(("127.0.0.1", 0))

    def send(self, payloads):
        for payload in payloads:
            self._loop.sendto(payload, self._loop.getsockname())
            self._sent += 1

    def counted(self, name):
        return self.source.counts()[name]

    def lost(self):
        return sum(self.source.stats().lost.values())

    @contextmanager
    def being_read(self):
        engine = Engine(BanTable(4096, events=False), workers=2)
        engine.configure([Jail("web")], {self.source: ["web"]})
        try:
            yield
        finally:
            engine.close()

    def empty(self):
        with self.being_read():
            wait_until(lambda: self.counted("packets") + self.lost() == self._sent, "an empty ring")


def test_every_packet_of_a_ring_that_overflows_and_wraps_gets_its_own_findings(server, rules):
    need_opencl()
    chance = random.Random(0)

    def payload():
        return chance.choice([(b"." * chance.randint(0, 700) + b"evil").ljust(704), bytes(900)])

    with offloading(rules, PATIENT) as offload:
        ring = Ring(server, offload, 2 << 20)
        for count in [100, 4000, 300, 4000, 4000, 50, 900, 4000]:
            ring.send(payload() for _ in range(count))
            ring.empty()
            sids = [hit.sid for hit in ring.source.take_alerts(2 * count)]
            assert sids == [1, 2] * (len(sids) // 2) != []
        assert ring.lost()
        assert ring.counted("offloaded_bytes")
        assert offload.fault() is None


def test_auto_offloads_only_from_a_ring_with_a_long_queue(server, rules):
    with instantly(rules, Policy(hung_s=600)) as offload:
        ring = Ring(server, offload, 32 << 20)
        for _ in range(5):
            ring.send([bytes(8000)] * 200)
            ring.empty()
        assert ring.counted("offloaded_bytes") == 0

    def offloads_a_long_queue():
        # A new worker each time: one that has found the answers late would rest.
        with instantly(rules, Policy(hung_s=600)) as offload:
            ring = Ring(server, offload, 32 << 20)
            ring.send([bytes(8000)] * 2000)
            ring.empty()
            return ring.counted("offloaded_bytes")

    wait_until(offloads_a_long_queue, "an answer in time")


def test_always_stops_waiting_for_a_silent_device_before_the_ring_overflows(server, rules):
    ring = Ring(server, Offload(rules, PATIENT), 8 << 20)
    ring.send([bytes(8000)] * 10)
    with ring.being_read():
        wait_until(lambda: ring.source.stats().backlog_bytes, "the packets to arrive")
        assert ring.counted("packets") == 0
        for _ in range(40):
            ring.send([bytes(8000)] * 50)
            wait_until(lambda: ring.source.stats().backlog_bytes < 3 << 20, "room in the ring")
    assert ring.counted("packets") > 1500
    assert not ring.lost()


def test_source_in_a_cycle_of_references_is_freed_before_what_it_uses(server):
    offload = Offload(compiled(rule('content:"evil";', header=ANY_UDP)), Policy(patience_s=600))
    cycle = [Ring(server, offload, 1 << 20)]
    cycle.append(cycle)
    order = []
    weakref.finalize(offload, order.append, "offload")
    weakref.finalize(offload.rules, order.append, "rules")
    weakref.finalize(cycle[0].source, order.append, "source")
    del offload, cycle
    gc.collect()
    assert order == ["source", "offload", "rules"]
