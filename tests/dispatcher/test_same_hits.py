"""However a stream is cut, and whenever the path changes, the hits are those of the CPU alone."""

import io
import random
from dataclasses import replace

import pytest

from ips.engine.packets.offload import Policy
from ips.engine.packets.replay import Replay
from ips.engine.packets.ruleset import Ruleset
from ips.model.jail import Inspection
from tests.dispatcher.device import need_opencl, offloading
from tests.languages.signatures.inspecting import book_of, compiled, rule
from tests.languages.signatures.test_against_naive_matcher import disordered, spans
from tests.languages.signatures.traffic import Connection, pcap, pcapng, request, udp
from tests.needs import shared

ALPHABET = b"abcdeABCDE01\0\xff"
HEADERS = ["tcp any any -> any any"] * 3 + ["tcp any any -> any 80", "udp any any -> any any"]


def outcome(rules, capture, before_each_read=None, longest_read=None):
    replay, file = Replay(rules, Inspection(max_flows=2**16)), io.BytesIO(capture)

    def read_into(buffer):
        if before_each_read:
            before_each_read(replay)
        return file.readinto(buffer[: longest_read and longest_read()])

    hits = [*replay.read(read_into), *replay.finish()]
    counts = replay.counts()
    offloaded_bytes = counts.pop("offloaded_bytes")
    return ([hit._replace(flow=0) for hit in hits], counts), offloaded_bytes


def noise(chance, longest):
    return bytes(chance.choices(ALPHABET, k=chance.randint(1, longest)))


def random_rules(chance):
    """Some patterns are the same but for their case, and some lie within others."""
    words = [noise(chance, 40).ljust(3, b"1") for _ in range(50)]
    words += [word.swapcase() for word in words[:10]] + [word[1:5] for word in words[10:20]]
    text = ""
    for sid in range(1, 150):
        more = ["", "", "", "http_uri;", "http_client_body;", "depth:300;", "dsize:>20;"]
        more += ['content:!"ab"; distance:0; within:9;', "flow:to_client;"]
        options = f'content:"|{chance.choice(words).hex(" ")}|"; {chance.choice(["", "nocase;"])}'
        header = chance.choice(HEADERS)
        text += rule(f"{options} {chance.choice(more if 'tcp' in header else [''])}", sid, header)
    return compiled(text), words


def random_text(chance, words, pieces):
    def piece():
        word = chance.choice(words)
        near_misses = [word.swapcase(), word[:-1], word[1:]]
        crowd = min(words, key=len) * 150  # more findings than the device can list
        return chance.choices([noise(chance, 200), word, *near_misses, crowd], [40, 9, 3, 3, 3, 1])[
            0
        ]

    return b"".join(piece() for _ in range(chance.randint(1, pieces)))


def random_message(chance, words):
    body = random_text(chance, words, chance.choice([5, 30, 600]))
    uri = "/" + "".join(f"%{byte:02x}" for byte in chance.choice(words))
    chunks = [body[start:end] for start, end in spans(chance, len(body), 300)] + [b""]
    chunked = request(uri, "Transfer-Encoding: chunked\r\n", method="POST")
    chunked += b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
    return chance.choice([body, request(uri, body=body, method="POST"), chunked])


def random_flow(chance, words, number):
    link = Connection(port=chance.choice([80, 81]), client_port=40000 + number)
    packets, longest = link.handshake(), chance.choice([20, 100, 1460, 1460, 9000])
    for _ in range(chance.randint(1, 3)):
        stream = b"".join(random_message(chance, words) for _ in range(chance.randint(1, 2)))
        stream, cut = stream[: 150 * longest], chance.choice([spans, spans, disordered])
        for start, end in cut(chance, len(stream), longest):
            segment = link.segment(link.sent + start, stream[start:end])
            halves = [segment.fragment(*it, start % 2**16) for it in ((0, 16), (16, 10**5))]
            packets += halves if chance.random() < 0.02 else [segment]
        link.sent += len(stream)
        packets += [link.reply(random_text(chance, words, 9)), udp(random_text(chance, words, 9))]
    return packets


def interleaved(chance, flows):
    turns = [number for number, flow in enumerate(flows) for _ in flow]
    chance.shuffle(turns)
    waiting = list(map(iter, flows))
    return [next(waiting[number]) for number in turns]


@pytest.mark.parametrize(
    "policy",
    [
        Policy(always=True, batch_bytes=1, least_payload_bytes=1, patience_s=60, hung_s=60),
        Policy(always=True, batch_bytes=20_000, least_payload_bytes=30, patience_s=60, hung_s=60),
        # It never waits, so the path also changes within a batch, whenever the findings come.
        Policy(False, 30_000, 10_000, batch_bytes=3000, least_payload_bytes=1, hung_s=60),
    ],
    ids=["single-payloads", "batches", "auto"],
)
def test_hits_equal_those_of_the_cpu_whenever_the_path_is_switched(policy):
    need_opencl()
    chance = random.Random(policy.batch_bytes)
    rules, words = random_rules(chance)
    offloaded_bytes = all_bytes = 0
    with offloading(rules, policy) as offload:

        def switch(replay):
            replay.set_offload(chance.choice([offload, offload, None]))

        for _ in range(25):
            flows = [random_flow(chance, words, number) for number in range(chance.randint(1, 5))]
            capture = chance.choice([pcap, pcapng])(interleaved(chance, flows))
            expected, _ = outcome(rules, capture)
            found, share = outcome(rules, capture, switch, lambda: chance.randint(1, 200_000))
            assert found == expected
            assert expected[0]
            offloaded_bytes, all_bytes = offloaded_bytes + share, all_bytes + expected[1]["bytes"]
        assert offload.fault() is None
    assert all_bytes / 10 * policy.always < offloaded_bytes < all_bytes


def test_longest_pattern_is_found_wherever_a_segment_or_a_cell_ends_in_it():
    need_opencl()
    pattern, packets = bytes(range(65, 97)), []
    rules = compiled(rule(f'content:"|{pattern.hex(" ")}|";'))
    for number in range(600):
        link, stream = Connection(client_port=1024 + number), pattern.center(832, b"\0")
        cut = 400 + number % 33
        packets += [*link.handshake(), link.send(stream[:cut]), link.send(stream[cut:] + b"\0")]
    with offloading(rules, Policy(always=True, patience_s=60, hung_s=60)) as offload:
        (hits, _), offloaded_bytes = outcome(
            rules, pcap(packets), lambda it: it.set_offload(offload)
        )
    assert (len(hits), offloaded_bytes) == (600, 600 * 833)


def test_public_rules_alert_alike_on_either_path():
    need_opencl()
    files = sorted(shared("data/emerging-threats").glob("*.rules"))
    book = book_of("".join(path.read_text() for path in files))
    # A threshold's counts would go on from one run to the next.
    rules = Ruleset(replace(signature, rate=None) for signature in book.signatures)
    chance, packets = random.Random(0), []
    for number, signature in enumerate(chance.sample(rules.signatures, 1500)):
        wanted = b"".join(check.text for check in signature.checks if not check.negated)
        link, uri = Connection(client_port=1024 + number), wanted.decode("latin-1")
        message = request(f"/{uri}", body=wanted + chance.randbytes(400), method="POST")
        packets += [*link.handshake(), *link.send_cut(message, chance.randint(300, 1460))]
    expected, _ = outcome(rules, capture := pcap(packets))
    with offloading(rules, Policy(always=True, patience_s=60, hung_s=60)) as offload:
        found, offloaded_bytes = outcome(rules, capture, lambda replay: replay.set_offload(offload))
    assert found == expected
    assert len({hit.sid for hit in expected[0]}) > 500
    assert offloaded_bytes > expected[1]["bytes"] / 2
