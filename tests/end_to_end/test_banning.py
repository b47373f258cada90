"""From a record in a ring to a dropped packet, with the daemon and after it."""

import time
from ipaddress import ip_address

from tests.end_to_end.daemon import failure, passes, shop_jail, wait_until_passes


def expiries(daemon):
    return {(ban["jail"], ban["address"]): ban["expires"] for ban in daemon.bans()}


def assert_dropped_until(expires, client, server, source=None):
    wait_until_passes(client, server, source)
    assert time.time() >= expires - 0.02  # the kernel's coarse clock


def test_client_passes_is_dropped_and_passes_again_in_both_families(daemon, server, client):
    bystander = client.add_address("198.51.100.7")
    daemon.start()
    assert daemon.json("status")["interfaces"] == {"eth0": "native"}
    daemon.offend(client.ipv4, client.ipv6, times=2)
    for source in client.ipv4, client.ipv6:
        wait_until_passes(client, server, source)

    daemon.offend(client.ipv4, client.ipv6, times=1)
    assert not passes(client, server, client.ipv4)
    assert not passes(client, server, client.ipv6)
    wait_until_passes(client, server, bystander)
    listed = daemon.json("list")
    assert {ban["address"] for ban in listed} == {client.ipv4, "2001:db8:0:2::/64"}
    for ban in listed:
        assert ban.keys() == {"address", "jail", "since", "expires"}
        assert ban["jail"] == "shop"
        assert abs(ban["since"] - time.time()) < 120
        assert round(ban["expires"] - ban["since"]) == 3600
    daemon.wait_for_log(f"[shop] Ban {client.ipv4}")

    assert daemon.metric("ips_lines_total", source="ring:shop") == 6
    assert daemon.metric("ips_lines_lost_total", source="ring:shop", reason="full") == 0
    assert daemon.metric("ips_failures_total", jail="shop") == 6
    assert daemon.metric("ips_bans_total", jail="shop") == 2
    assert daemon.metric("ips_banned", jail="shop") == 2
    assert daemon.metric("ips_packets_dropped_total") >= 2
    assert daemon.metric("ips_ban_latency_seconds_count") == 2
    assert client.ipv4 not in daemon.scrape()

    daemon.ips("unban", client.ipv4, client.ipv6)
    for source in client.ipv4, client.ipv6:
        wait_until_passes(client, server, source)
    daemon.wait_for_log("[shop] Unban 2001:db8:0:2::/64")


def test_65534_clients_with_three_failures_make_exactly_as_many_bans(daemon):
    first = int(ip_address("10.1.0.1"))
    guilty = [str(ip_address(first + number)) for number in range(65_534)]
    spared = [f"10.2.0.{number}" for number in range(1, 200)]
    daemon.start()
    daemon.write(map(failure, (guilty + spared) * 2 + guilty))
    listed = daemon.json("list")
    assert len(listed) == 65_534
    assert {ban["address"] for ban in listed} == set(guilty)
    assert daemon.metric("ips_bans_total", jail="shop") == 65_534
    assert daemon.metric("ips_lines_lost_total") == 0
    daemon.wait_for_log("[shop] Ban ", times=65_534)

    piped = daemon.host.run("sh", "-c", "ips list | head -n 1")
    assert (piped.stdout.split()[0], piped.stderr) == ("ADDRESS", "")


def test_ban_expires_on_time_after_kill_9(daemon, server, client):
    daemon.configure(jails={"shop": shop_jail(bantime=3)})
    daemon.start().offend(client.ipv4)
    (expires,) = expiries(daemon).values()
    daemon.kill()
    assert_dropped_until(expires, client, server)
    assert daemon.json("list") == []


def test_bans_are_listed_and_lifted_with_no_daemon_and_a_broken_config(daemon, server, client):
    daemon.start().offend(client.ipv4, client.ipv6, "10.0.0.1")
    daemon.ips("ban", "10.9.0.0/24", "--for", "forever")
    daemon.kill()
    daemon.configure("jails: [\n")
    listed = {ban["address"]: ban for ban in daemon.json("list")}
    assert listed.keys() == {client.ipv4, "2001:db8:0:2::/64", "10.0.0.1", "10.9.0.0/24"}
    assert (listed["10.9.0.0/24"]["jail"], listed["10.9.0.0/24"]["expires"]) == ("manual", None)
    assert not passes(client, server)

    daemon.ips("unban", client.ipv4, client.ipv6)
    wait_until_passes(client, server, client.ipv4)
    wait_until_passes(client, server, client.ipv6)
    inside = daemon.ips("unban", "10.9.0.5", check=False)
    assert inside.returncode == 1
    assert "ips unban 10.9.0.0/24" in inside.stderr

    daemon.configure()
    assert daemon.start().banned() == {"10.0.0.1", "10.9.0.0/24"}


def test_ban_outlives_a_stop_until_detach_and_returns_at_the_next_start(daemon, server, client):
    daemon.start().offend(client.ipv4)
    before = expiries(daemon)
    refused = daemon.ips("detach", check=False)
    assert (refused.returncode, "stop it first" in refused.stderr) == (1, True)
    daemon.stop()
    assert not passes(client, server)

    daemon.configure("nonsense: {")
    daemon.ips("detach")
    wait_until_passes(client, server)
    assert "xdp" not in server.ip("link show eth0")
    assert not server.lab.path("/sys/fs/bpf/ips").exists()
    listed = daemon.ips("list", "--json")
    assert (listed.stdout, "stored bans return" in listed.stderr) == ("[]\n", True)

    daemon.configure()
    after = expiries(daemon.start())
    assert after.keys() == before.keys()
    assert all(abs(after[key] - before[key]) < 0.01 for key in before)
    assert not passes(client, server)


def test_overlapping_bans_end_each_at_its_own_time(daemon, server, client):
    nested, outer = client.add_address("10.7.1.1"), client.add_address("10.8.2.1")
    brief, longer = shop_jail(bantime=0.5), shop_jail(bantime=3)
    daemon.configure(jails={"longer": longer, "brief": brief})
    daemon.start().offend(client.ipv4)
    ends = {client.ipv4: expiries(daemon)["longer", client.ipv4]}
    lengths = {"10.7.0.0/16": 3, "10.7.1.0/24": 0.5, "10.8.0.0/16": 0.5, "10.8.1.0/24": 3600}
    for network, seconds in lengths.items():
        (ban,) = daemon.ask("ban", addresses=[network], duration=seconds)[-1]["result"]["bans"]
        ends[network] = ban["expires"]

    assert_dropped_until(ends["10.8.0.0/16"], client, server, outer)
    # Both are tried in turn, so that neither gets through early while the other is watched.
    waiting = {client.ipv4: ends[client.ipv4], nested: ends["10.7.0.0/16"]}

    def all_got_through():
        for source in [source for source in waiting if passes(client, server, source)]:
            assert time.time() >= waiting.pop(source) - 0.02
        return not waiting

    daemon.wait_until(all_got_through)
    assert not passes(client, server, client.add_address("10.8.1.1"))
    daemon.wait_for_log(f"[brief] Unban {client.ipv4}")
    daemon.wait_for_log(f"[longer] Unban {client.ipv4}")
