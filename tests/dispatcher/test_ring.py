"""A worker looks ahead in a real capture ring, which the kernel fills to the brim many times."""

import random
import socket

from ips.engine.bans import BanTable
from ips.engine.engine import Engine
from ips.engine.packets.offload import Policy
from ips.engine.packets.source import PacketSource
from ips.model.jail import Inspection, Jail
from ips.sources.packets.capture import open_capture, ring_blocks
from tests.dispatcher.device import need_opencl, offloading
from tests.lab import wait_until
from tests.languages.signatures.inspecting import compiled, rule

RING_BYTES = 2 << 20
ANY_UDP = "udp any any -> any any"


def test_every_packet_of_a_ring_that_wraps_gets_its_own_findings(server):
    need_opencl()
    # The second rule needs no search, and matches the same packets.
    text = rule('content:"evil";', 1, ANY_UDP) + rule("dsize:704;", 2, ANY_UDP)
    rules, chance = compiled(text), random.Random(0)
    with server.entered():
        (ring,) = open_capture("lo", RING_BYTES, rings=1)
    blocks = ring_blocks(RING_BYTES, rings=1)
    source = PacketSource("lo", [ring.fileno()], blocks, rules, Inspection(max_flows=1024))
    engine, jails = Engine(BanTable(4096, events=False), workers=2), [Jail("web")]
    loop = server.socket(kind=socket.SOCK_DGRAM)
    loop.bind(("127.0.0.1", 0))

    def lost():
        return sum(source.stats().lost.values())

    with offloading(rules, Policy(always=True, patience_s=60, hung_s=60)) as offload:
        source.set_offload(offload)
        sent = 0
        for count in [100, 4000, 300, 4000, 4000, 50, 900, 4000]:
            for _ in range(count):
                attack = (b"." * chance.randint(0, 700) + b"evil").ljust(704)
                loop.sendto(chance.choice([attack, bytes(900)]), loop.getsockname())
            sent += count
            engine.configure(jails, {source: ["web"]})
            wait_until(
                lambda sent=sent: source.counts()["packets"] + lost() == sent, "all to be read"
            )
            engine.configure(jails, {})
            sids = [hit.sid for hit in source.take_alerts(2 * count)]
            assert sids == [1, 2] * (len(sids) // 2) != []
        assert lost()
        assert source.counts()["offloaded_bytes"]
        assert offload.fault() is None
    engine.close()
