import pytest

from tests.end_to_end.daemon import failure, passes, shop_jail, wait_until_passes

SEEN = "/run/seen"
RECORD = {
    "command": ["sh", "-c", f'echo "$IPS_EVENT $IPS_ADDRESS $IPS_FAILURES" >> {SEEN}'],
    "on": ["ban", "unban"],
}


def seen(daemon, count):
    daemon.wait_until(lambda: daemon.status()["actions"]["record"]["done"] >= count)
    return daemon.host.lab.read(SEEN).splitlines()


def test_action_hears_of_a_ban_and_of_its_expiry(daemon):
    daemon.configure(actions={"record": RECORD}, jails={"shop": shop_jail(bantime=1)})
    daemon.start().offend("198.51.100.7")
    assert seen(daemon, 2) == ["ban 198.51.100.7 3", "unban 198.51.100.7 0"]


@pytest.mark.parametrize("firewall", ["xdp", "nftables"])
def test_jail_with_no_ports_tells_of_a_client_and_lets_it_in(daemon, server, client, firewall):
    def configure(ports):
        jails = {"shop": shop_jail(ports=ports), "again": {"counts_bans_of": "all", "maxretry": 1}}
        daemon.configure(firewall=firewall, actions={"record": RECORD}, jails=jails)

    configure("none")
    daemon.start().offend(client.ipv4)
    assert seen(daemon, 1) == [f"ban {client.ipv4} 3"]
    wait_until_passes(client, server)
    daemon.stop()
    why = daemon.ips("why", client.ipv4).stdout
    assert why.startswith(f"{client.ipv4} gets through") and "on no port" in why
    daemon.start()
    assert daemon.status()["jails"]["again"]["failures"] == 0
    wait_until_passes(client, server)
    configure("all")
    daemon.ips("reload")
    assert not passes(client, server)


def test_action_gets_the_log_lines_as_text(daemon):
    daemon.configure(actions={"record": {"command": ["sh", "-c", f"printenv IPS_LINES > {SEEN}"]}})
    daemon.start().write([failure("198.51.100.7", user="$(id)\x1b[2J")] * 3)
    assert seen(daemon, 1)[-1] == failure("198.51.100.7", user="$(id)\\x1b[2J")


def test_restored_ban_runs_no_action_again(daemon):
    daemon.configure(actions={"record": RECORD})
    daemon.start().offend("198.51.100.7")
    seen(daemon, 1)
    daemon.kill()
    daemon.start().offend("198.51.100.8")
    assert seen(daemon, 1) == ["ban 198.51.100.7 3", "ban 198.51.100.8 3"]


def test_webhook_that_never_answers_delays_no_ban_and_no_shutdown(daemon, server):
    with server.socket() as listener:
        listener.bind(("127.0.0.1", 8080))
        listener.listen()
        hook = {"webhook": "http://127.0.0.1:8080/", "timeout": "1h", "queue": 5}
        daemon.configure(actions={"hook": hook})
        clients = {f"198.51.100.{number}" for number in range(1, 101)}
        daemon.start().offend(*clients)
        assert daemon.banned() == clients

        def counts():
            return daemon.status()["actions"]["hook"]

        daemon.wait_until(lambda: counts()["queued"] + counts()["dropped"] == 100)
        assert counts()["queued"] <= 6
        daemon.stop()
    assert "events undelivered" in daemon.log()
