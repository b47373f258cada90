"""examples/udp_server.c, built and configured as it says."""

import socket
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/udp_server.c"
PORT = 4000


@pytest.fixture
def program(daemon, server):
    flags = daemon.ips("ring", "flags").stdout.split()
    server.run("cc", "-Wall", "-Wextra", "-Werror", "-o", "/usr/bin/udp_server", EXAMPLE, *flags)
    return "/usr/bin/udp_server"


def answer(client, server, source, request, seconds=30):
    asker = client.socket(socket.AF_INET6 if ":" in source else socket.AF_INET, socket.SOCK_DGRAM)
    asker.settimeout(seconds)
    asker.bind((source, 0))
    asker.sendto(request, (server.ipv6 if ":" in source else server.ipv4, PORT))
    try:
        return asker.recv(100)
    except TimeoutError:
        return None


def test_guessers_of_both_families_are_banned_by_binary_records(daemon, server, client, program):
    daemon.configure(EXAMPLE.with_suffix(".yaml").read_text())
    daemon.start()
    process = server.spawn(program, PORT, "token", "udp-server")
    process.wait_until(lambda: server.listens(PORT, "udp"))

    guessers = [client.add_address(each) for each in ("198.51.100.7", "2001:db8:7:7::7")]
    for guesser in guessers:
        for request in (b"", b"toke", b"token "):
            assert answer(client, server, guesser, b"token") == b"welcome"
            assert answer(client, server, guesser, request) == b"denied"
    daemon.wait_until(lambda: daemon.banned() == {"198.51.100.7", "2001:db8:7:7::/64"})
    for guesser in guessers:
        assert answer(client, server, guesser, b"token", seconds=0.3) is None
    assert answer(client, server, client.ipv4, b"token") == b"welcome"


def test_server_goes_on_without_its_ring(server, client, program):
    process = server.spawn(program, PORT, "token", "udp-server")
    process.wait_until(lambda: server.listens(PORT, "udp"))
    assert answer(client, server, client.ipv4, b"guess") == b"denied"
    assert "failures are not reported" in process.output()
