"""A disk that is full, and state that is damaged."""

import random

from tests.end_to_end.daemon import passes, wait_until_passes
from tests.end_to_end.faults.load import (
    LOG,
    addresses,
    jail_on_ring_and_log,
    log_failures,
    wait_until_read,
)
from tests.end_to_end.faults.machine import STATE, SmallDisk, reboot


def wait_for_warning(daemon, text):
    daemon.wait_until(lambda: text in "\n".join(daemon.status()["warnings"]), f"a warning: {text}")


def test_full_disk_is_reported_and_costs_no_ban_and_no_confirmed_command(
    daemon, lab, server, client
):
    disk = SmallDisk(lab, STATE)
    daemon.configure(jails={"shop": jail_on_ring_and_log(lab)})
    daemon.start().ask("ban", addresses=["10.0.0.9"])
    positions = daemon.wait_until(lambda: lab.read(f"{STATE}/positions.json"))
    disk.fill()
    flood = addresses("10.2.0.0", 3000)
    log_failures(lab, client.ipv4, *flood, stamped=True)
    wait_for_warning(daemon, "bans.db")
    wait_for_warning(daemon, "positions.json")
    wait_until_read(daemon)
    assert not passes(client, server)
    assert daemon.metric("ips_store_errors_total") > 0
    daemon.ips("ban", "10.0.0.1")
    daemon.ips("unban", "10.0.0.9", client.ipv4)
    expected = {"10.0.0.1", *flood}

    daemon.kill()
    # Newer ones may have slipped into the room that the commands took from the reserve.
    lab.write(f"{STATE}/positions.json", positions)
    daemon.start()  # on the full disk, and from the log's beginning
    daemon.wait_until(lambda: daemon.status()["jails"]["shop"]["failures"] == 9003)
    assert daemon.banned() == expected
    wait_until_passes(client, server)

    disk.free()
    daemon.wait_until(lambda: not daemon.status()["warnings"], "the warnings to end")
    daemon.stop()
    lab.path(LOG).unlink()
    daemon.ips("detach")
    assert daemon.start().banned() == expected


def test_daemon_bans_though_its_log_and_its_runtime_folder_are_full(daemon, lab, server, client):
    daemon.configure(jails={"shop": jail_on_ring_and_log(lab)})
    disk = SmallDisk(lab, "/run/ips")
    disk.fill()
    with open("/dev/full", "w") as full:
        daemon.spawn(stderr=full)
    daemon.wait_until(lambda: daemon.ips("status", check=False).returncode == 0)
    wait_for_warning(daemon, "ring:shop")
    log_failures(lab, client.ipv4)
    daemon.wait_until(daemon.banned)
    assert not passes(client, server)
    daemon.wait_until(lambda: daemon.status()["shed"]["log_lines"], "the lost lines to be counted")
    daemon.stop()


def test_corrupt_state_is_kept_aside_and_rebuilt_from_the_kernel(daemon, lab, server, client):
    clients = {client.ipv4, *addresses("10.2.0.0", 2000)}
    daemon.start().offend(*clients)
    daemon.stop()
    database = lab.path(f"{STATE}/bans.db")
    sound = database.read_bytes()
    damaged = sound[: len(sound) // 4] + random.Random(4).randbytes(len(sound) // 2)
    database.write_bytes(damaged)
    lab.path(f"{STATE}/positions.json").write_bytes(b"\0\xff{")
    assert daemon.ips("why", client.ipv4).stdout.startswith(f"{client.ipv4} is banned")

    wait_for_warning(daemon.start(), "corrupt")
    assert [kept.read_bytes() for kept in database.parent.glob("*.corrupt-*[0-9Z]")] == [damaged]
    assert daemon.ips("status", "--strict", check=False).returncode == 1
    assert daemon.banned() == clients
    daemon.wait_until(lambda: daemon.status()["store"]["written"] >= len(clients))
    daemon.ips("unban", "10.2.0.0")
    reboot(daemon)
    assert daemon.start().banned() == clients - {"10.2.0.0"}
    assert not passes(client, server)


def test_jail_name_that_is_no_text_is_refused_and_not_taken_for_damage(daemon, lab):
    daemon.start().ask("ban", addresses=["10.0.0.1"])
    unban = "unban", "10.0.0.1", "--jail", "caf\udce9"
    assert daemon.ips(*unban, check=False).returncode == 2
    assert daemon.status()["store"]["errors"] == 0
    daemon.stop()
    assert daemon.ips(*unban, check=False).returncode == 2


def test_database_that_is_overwritten_under_the_daemon_loses_no_ban(daemon, lab):
    daemon.start().offend("10.0.0.1", "10.0.0.2")
    daemon.ips("ban", "10.0.0.3")
    for name in "bans.db", "bans.db-wal":
        with lab.path(f"{STATE}/{name}").open("r+b") as file:
            file.write(random.Random(name).randbytes(65536))
    daemon.ips("unban", "10.0.0.2")
    daemon.ips("ban", "10.0.0.4")
    wait_for_warning(daemon, "corrupt")
    reboot(daemon)
    assert daemon.start().banned() == {"10.0.0.1", "10.0.0.3", "10.0.0.4"}
