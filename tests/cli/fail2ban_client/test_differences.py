"""Where the answer is ours alone."""

from tests.end_to_end.daemon import CONFIG, passes, shop_jail, wait_until_passes
from tests.lab.services import Journald


def ask(daemon, command, **options):
    return daemon.ips("fail2ban-client", *command.split(), check=False, **options)


def test_banip_refuses_what_would_lock_somebody_out_and_then_bans_none(daemon, server):
    daemon.configure(ignoreip=["192.0.2.7"], jails={"shop": shop_jail(ignoreip=["10.5.5.5"])})
    daemon.start()
    session = {"SSH_CONNECTION": "10.7.7.7 50000 203.0.113.1 22"}
    for address, reason in {
        "192.0.2.7": "it is protected",
        server.ipv4: "this host's address",
        "10.5.5.0/24": 'ignoreip of jail "shop"',
        "10.7.7.7": "your own SSH session",
        "11.0.0.0/8": "wider than a /16",
        "host.example": "not an IP address",
    }.items():
        run = ask(daemon, f"set shop banip 10.0.0.1 {address}", env=session)
        assert (run.returncode, run.stdout) == (255, "")
        assert reason in run.stderr
    assert daemon.banned() == set()


def test_reload_refuses_a_blocklist_that_holds_the_callers_ssh_client(daemon, lab):
    daemon.start()
    daemon.configure(blocklists=[lab.write("/etc/ips/bad.txt", "10.0.0.0/8\n")])
    run = ask(daemon, "reload", env={"SSH_CONNECTION": "10.7.7.7 50000 203.0.113.1 22"})
    assert run.returncode == 255
    assert "bad.txt would cut off your own SSH session" in run.stderr
    assert daemon.status()["lists"] == []


def test_banip_drops_on_the_jails_ports_and_takes_an_ipv6_address_for_its_client(
    daemon, server, client
):
    daemon.configure(jails={"shop": shop_jail(ports=["udp/5000"])})
    daemon.start()
    assert ask(daemon, f"set shop banip {client.ipv6}").stdout == "1\n"
    assert not passes(client, server, client.ipv6, port=5000)
    wait_until_passes(client, server, client.ipv6, port=5001)
    assert ask(daemon, "get shop banip").stdout == "2001:db8:0:2::/64\n"
    assert ask(daemon, f"banned {client.ipv6}").stdout == "[['shop']]\n"
    assert ask(daemon, f"set shop unbanip {client.ipv6}").stdout == "1\n"
    wait_until_passes(client, server, client.ipv6, port=5000)


def test_banip_renews_a_ban_and_never_shortens_one(daemon):
    daemon.start()
    daemon.ask("ban", addresses=["10.0.0.1"], jail="shop", duration=None)
    daemon.ask("ban", addresses=["10.0.0.2"], jail="shop", duration=60)
    assert ask(daemon, "set shop banip 10.0.0.1 10.0.0.2").stdout == "0\n"
    bans = {ban["address"]: ban for ban in daemon.bans()}
    assert bans["10.0.0.1"]["expires"] is None
    assert round(bans["10.0.0.2"]["expires"] - bans["10.0.0.2"]["since"]) == 3600


def test_manual_is_a_jail_while_it_has_bans_and_a_wider_ban_is_named(daemon):
    daemon.start().ask("ban", addresses=["10.0.0.0/24"])
    assert ask(daemon, "status").stdout.endswith("Jail list:\tmanual, shop\n")
    assert ask(daemon, "status manual").stdout.endswith("Banned IP list:\t10.0.0.0/24\n")
    run = ask(daemon, "unban 10.0.0.1")
    assert (run.returncode, run.stdout) == (0, "0\n")
    assert "still banned by manual, as 10.0.0.0/24" in run.stderr


def test_status_names_journal_matches_and_rings(daemon, server):
    Journald(server)
    journal = {"journal": ["_COMM=shopd"]}
    daemon.configure(jails={"shop": shop_jail(), "unit": shop_jail(sources=[journal])})
    daemon.start()
    assert "|  `- File list:\tring:shop\n" in ask(daemon, "status shop").stdout
    assert "0\n|  `- Journal matches:\t_COMM=shopd\n" in ask(daemon, "status unit").stdout


def test_config_is_ours_wherever_it_stands_and_a_bad_one_fails_a_reload(daemon, lab):
    daemon.configure(runtime_dir="/run/other")
    daemon.start()
    other = lab.write("/etc/other/ips.yaml", lab.read(CONFIG))
    daemon.configure("jails: [")
    for command in f"-c {other} ping", f"ping -c {other}", "-c /etc/other ping":
        assert ask(daemon, command).returncode == 0
    assert "the daemon is not running" in ask(daemon, "-c /etc/fail2ban ping").stderr
    assert "/etc/typo.yaml" in ask(daemon, "-c /etc/typo.yaml ping").stderr
    run = ask(daemon, f"-c {other} reload")
    assert (run.returncode, run.stdout, "/etc/ips/ips.yaml" in run.stderr) == (255, "", True)
    run = ask(daemon, f"-c {other} set shop bantime 60")
    assert (run.returncode, "changed in the config" in run.stderr) == (255, True)
