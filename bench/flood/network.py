"""The attackers' addresses. generator.c has the same two networks built in."""

from ipaddress import ip_network

from tests.lab import Host

ATTACKERS_IN_A_FAMILY = 65_534
IPV4_ATTACKERS = ip_network("198.18.0.0/15")
IPV6_ATTACKERS = ip_network("2001:db8:1000::/48")


def give_client_the_attackers(server: Host, client: Host) -> None:
    """They become the client's own addresses, so the server's answers end there."""
    client.ip(*(f"route add local {each} dev lo" for each in (IPV4_ATTACKERS, IPV6_ATTACKERS)))
    server.ip(
        f"route add {IPV4_ATTACKERS} via {client.ipv4}",
        f"route add {IPV6_ATTACKERS} via {client.ipv6}",
    )
