"""What an operator types, and reads."""

import os
import re
import signal
import subprocess

from tests.end_to_end.daemon import failure, passes, shop_jail, wait_until_passes


def test_ban_refuses_what_would_lock_somebody_out(daemon, lab, server, client):
    server.ip("route replace default via 203.0.113.254")
    lab.write("/run/systemd/resolve/resolv.conf", "nameserver 192.0.2.53\n")
    daemon.configure(ignoreip=["198.51.100.0/28"])
    daemon.start()
    for address, reason in {
        "127.0.0.1": "loopback",
        server.ipv4: "this host's address on eth0",
        server.ipv6: "this host's address on eth0",
        "::ffff:203.0.113.254": "gateway on eth0",
        "192.0.2.53": "resolver",
        "198.51.100.3": "198.51.100.0/28: ignoreip",
        "10.0.0.0/8": "wider than a /16",
        "0.0.0.0/0": "wider than a /16",
        "2001::/16": "wider than a /32",
    }.items():
        (reply,) = daemon.ask("ban", addresses=["10.0.0.1", address])
        assert (reply["status"], reason in reply["error"]) == (1, True), reply
        assert ("overrides this" in reply["error"]) == reason.startswith("wider")
    assert daemon.banned() == set()

    forced = daemon.ips("ban", "--force", "10.0.0.0/8", "198.51.100.3")
    assert forced.stderr.startswith("198.51.100.3 is protected (198.51.100.0/28: ignoreip")
    assert "this ban drops nothing" in forced.stderr
    assert daemon.banned() == {"10.0.0.0/8", "198.51.100.3"}
    wait_until_passes(client, server, client.add_address("198.51.100.3"))
    daemon.ask("reload")
    assert daemon.banned() == {"10.0.0.0/8"}


def test_ban_refuses_the_callers_ssh_client_also_under_sudo(daemon, lab, server):
    lab.write("/etc/sudoers", "Defaults !fqdn\nroot ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    daemon.start()
    session = {"SSH_CONNECTION": "2001:db8:5::7 50000 2001:db8:0:1::1 22"}
    program = server.run("which", "ips").stdout.strip()
    assert server.run("sudo", "printenv", "SSH_CONNECTION", env=session, check=False).stdout == ""
    for target in "2001:db8:5::8", "2001:db8:5::/48":
        run = server.run("sudo", program, "ban", target, env=session, check=False)
        assert (run.returncode, "your own SSH session" in run.stderr) == (1, True), run.stderr
    daemon.ips("ban", "2001:db8:5::8/128", env=session)
    daemon.ips("ban", "2001:db8:5::7", "--force", env=session)
    assert daemon.banned() == {"2001:db8:5::8", "2001:db8:5::/64"}


def test_ban_and_unban_by_hand(daemon, server, client):
    daemon.configure(defaults={"bantime": "20m"})
    daemon.start()
    assert daemon.ips("ban", client.ipv4, "--dry-run").stdout.startswith(
        f"Would ban {client.ipv4} for 20m, until "
    )
    assert daemon.banned() == set()
    assert daemon.ips("ban", client.ipv4, "--for", "1h30m").stdout.startswith(
        f"Banned {client.ipv4} for 1h30m, until "
    )
    assert not passes(client, server)
    assert re.search(rf"{client.ipv4} +manual .* 1h(29|30)m\n", daemon.ips("list").stdout)

    daemon.offend("10.0.0.1", "2001:db8:7::1", times=2)
    for address in "10.0.0.1", "2001:db8:7::1":
        assert (
            "is not banned" in daemon.ask("unban", addresses=[address])[0]["result"]["problems"][0]
        )
    daemon.offend("10.0.0.1", "2001:db8:7::1", times=2)
    assert daemon.banned() == {client.ipv4}, "an unban clears the counts"

    daemon.offend("10.0.0.2")
    assert [ban["address"] for ban in daemon.json("list", "--jail", "shop")] == ["10.0.0.2"]
    for command in "list", "unban":
        assert daemon.ask(command, jail="shoe", all=True)[0]["status"] == 2
    assert daemon.ips("unban", "--all").stdout.endswith("Lifted 2 bans\n")
    wait_until_passes(client, server)
    daemon.offend("10.0.0.1", times=2)
    assert daemon.banned() == set()


def test_why_tells_the_jail_the_lines_the_times_and_the_past(daemon):
    daemon.configure(ignoreip=["198.51.100.0/28"], jails={"shop": shop_jail(ports=["tcp/443"])})
    daemon.start().offend("10.0.0.1")
    daemon.ask("unban", addresses=["10.0.0.1"])
    daemon.write(failure("10.0.0.1", user) for user in ("bob", "carol", "eve\x1b[2J"))

    told = daemon.ips("why", "10.0.0.1").stdout
    assert told.startswith("10.0.0.1 is banned\n\n[shop] 10.0.0.1, on tcp/443\n  since ")
    assert "for 1h, until " in told
    assert failure("10.0.0.1", "eve\\x1b[2J") in told
    assert "lifted by hand" in told.partition("Earlier bans")[2]
    answer = daemon.json("why", "10.0.0.1")
    assert [len(answer["bans"]), answer["bans"][0]["failures"], len(answer["history"])] == [1, 3, 1]

    assert daemon.ips("why", "198.51.100.3").stdout.startswith(
        "198.51.100.3 is protected\n  198.51.100.0/28: ignoreip, "
    )
    assert daemon.ips("why", "10.0.0.2").stdout == "10.0.0.2 is not banned\n"


def test_status_shows_fill_loss_and_rates_and_completion_knows_the_names(daemon, server):
    daemon.configure(max_bans=10)
    daemon.start().offend("10.0.0.1")
    daemon.offend("10.0.0.2", times=2)
    daemon.ips("ring", "write", "shop", input="x" * 200_000 + "\n", check=False)
    daemon.wait_until(lambda: daemon.status()["warnings"])
    shown = daemon.ips("status").stdout
    assert "eth0 (XDP, native)" in shown
    assert "1 of 10 (10% full); kernel maps take" in shown
    assert re.search(r"ring:shop +5 +0 B +1 oversized\n", shown)
    assert "warning: ring:shop has lost records" in shown
    assert "3 failures in 10m ban all traffic for 1h" in daemon.ips("status", "shop").stdout
    unknown = daemon.ips("status", "shoe", check=False)
    assert (unknown.returncode, "shop" in unknown.stderr) == (2, True)

    watcher = server.spawn("ips", "status", "--watch")
    watcher.wait_until(lambda: re.search(r"ring:shop +5 \(0/s\)", watcher.output()))
    assert re.search(r"10\.0\.0\.2 +shop +2\n", watcher.output())
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait(30) == -signal.SIGINT
    assert "Traceback" not in watcher.output()

    for line, word in ("ips status s", "shop"), ("ips unban 1", "10.0.0.1"):
        asking = {"_IPS_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": 2}
        assert daemon.ips(env=asking).stdout == f"plain,{word}\n"


def test_bad_records_are_counted_while_the_other_sources_go_on(daemon, lab):
    greedy = shop_jail(sources=[{"ring": "greedy"}], failregex=["^bad (a|aa)+(a+)+b from <HOST>$"])
    other = shop_jail(sources=[{"ring": "other"}])
    daemon.configure(jails={"shop": shop_jail(), "greedy": greedy, "other": other})
    daemon.start()
    daemon.write(["bad " + "a" * 200 + "!b from 10.0.0.9"], ring="greedy")
    assert daemon.metric("ips_lines_lost_total", source="ring:greedy", reason="match_limit") == 1
    junk = bytes(range(256)) * 100 + b"\n"
    daemon.ips("ring", "write", "other", input=junk, text=False)
    daemon.wait_until(lambda: daemon.metric("ips_lines_total", source="ring:other") == 101)
    os.truncate(lab.path("/run/ips/rings/other"), 100)
    daemon.offend("10.0.0.1")
    daemon.wait_until(lambda: lab.path("/run/ips/rings/other").stat().st_size > 100, "a new ring")
    daemon.offend("10.0.0.2", ring="other")
    assert daemon.banned() == {"10.0.0.1", "10.0.0.2"}


def test_stalled_log_reader_and_stalled_clients_delay_no_ban_and_no_stop(daemon, server, client):
    process = daemon.spawn(stderr=subprocess.PIPE)
    daemon.wait_until(lambda: daemon.ips("status", check=False).returncode == 0)
    daemon.offend(*(f"10.4.{number // 256}.{number % 256}" for number in range(10_000)))
    never_reading = daemon.connect()
    never_reading.sendall(b'{"version": 1, "command": "list"}\n')
    for _ in range(50):
        server.socket().connect(("127.0.0.1", 9810))
    daemon.offend(client.ipv4)
    assert not passes(client, server)
    assert daemon.metric("ips_banned", jail="shop") == 10_001
    assert process.stop() == 0
