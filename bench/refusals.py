"""What BIND logs while 65,534 clients flood it."""

import random
from ipaddress import IPv4Address

CLIENTS = [IPv4Address("198.18.0.0") + number for number in range(1, 65535)]


def flood(rounds: int) -> list[IPv4Address]:
    """Every client once in each round, in an order that no cache can guess."""
    order = random.Random(1)
    return [client for _ in range(rounds) for client in order.sample(CLIENTS, len(CLIENTS))]


def messages(clients: list[IPv4Address]) -> list[bytes]:
    ports = random.Random(2)
    return [
        b"client @0x7f2b9c04a168 %s#%d (example.com): query (cache) 'example.com/A/IN' denied "
        b"(allow-query-cache did not match)\n"
        % (str(client).encode(), ports.randrange(1024, 65536))
        for client in clients
    ]
