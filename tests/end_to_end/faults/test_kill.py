"""kill -9, and the loss of power."""

import math
import random
import time
from collections import Counter
from contextlib import suppress

import pytest

import fipsring
from tests.end_to_end.daemon import failure, passes, shop_jail, wait_until_passes
from tests.end_to_end.faults import load as traffic
from tests.end_to_end.faults.load import Load, jail_on_ring_and_log, log_failures, wait_until_read
from tests.end_to_end.faults.machine import STATE, reboot

KILLS = 4
STORMS = 2


class Operator(traffic.Background):
    """While entered, bans by hand and lifts the newest bans, and notes what was confirmed."""

    def __init__(self, daemon, seed):
        self.banned, self.lifted, self.tried_to_lift = set(), set(), set()
        self._daemon, self._random = daemon, random.Random(seed)

    def _run(self):
        for address in traffic.addresses("10.1.0.0", 5000):
            if self._stop.wait(0.02):
                return
            with suppress(
                OSError, ValueError, LookupError
            ):  # the daemon is dead, or dies meanwhile
                self._daemon.ask("ban", addresses=[address])[-1]["result"]
                self.banned.add(address)
                newest = sorted(self._daemon.bans(), key=lambda ban: ban["since"])[-20:]
                untried = {ban["address"] for ban in newest} - self.tried_to_lift
                self._lift(self._random.choice(sorted(untried)))

    def _lift(self, address):
        self.tried_to_lift.add(address)
        if not self._daemon.ask("unban", addresses=[address])[-1]["result"]["problems"]:
            self.lifted.add(address)


def test_kills_at_random_moments_under_load_lose_nothing_and_repeat_nothing(
    daemon, lab, webhook, firewall
):
    jails, actions = {"shop": jail_on_ring_and_log(lab)}, {"hook": webhook.action()}
    daemon.configure(firewall=firewall, workers=2, jails=jails, actions=actions)
    chance = random.Random(firewall)
    began = time.monotonic()
    daemon.start()
    start_s = time.monotonic() - began
    with Load(lab, pause_s=0.005) as load, Operator(daemon, firewall) as operator:
        for turn in range(KILLS):
            lifted = len(operator.lifted)
            daemon.wait_until(lambda before=lifted: len(operator.lifted) > before, "an unban")
            time.sleep(chance.uniform(0, 0.5))
            daemon.kill()
            assert "Traceback" not in daemon.log()
            if turn % 2:  # also in the middle of a start, whose last part is the recovery
                daemon.spawn()
                time.sleep(chance.uniform(0.6, 1) * start_s)
                daemon.kill()
            daemon.start()
    wait_until_read(daemon)

    expected = (load.offenders | operator.banned) - operator.tried_to_lift
    banned = daemon.banned()
    assert len(load.offenders) > 100
    assert expected - banned == set()
    assert banned & operator.lifted == set()
    assert banned & load.innocents == set()
    written, read, lost = traffic.ring_totals(lab)
    assert load.ring_records == written == read + lost
    unconfirmed = operator.tried_to_lift - operator.lifted  # these may rightly be banned anew
    heard = Counter(event for event in webhook.events if event[1] not in unconfirmed)
    assert max(heard.values()) == 1

    daemon.stop()
    assert {ban["address"] for ban in daemon.json("list")} == banned, "in the kernel"
    daemon.ips("detach")
    assert daemon.start().banned() == banned, "in the store"


def test_kills_amid_a_storm_of_bans_and_expiries_leave_the_lasting_bans_enforced(
    daemon, lab, server, client, firewall
):
    daemon.configure(
        firewall=firewall, max_bans=20_000, jails={"shop": shop_jail(maxretry=1, bantime=0.02)}
    )
    lasting = {*traffic.addresses("172.16.0.0", 3000), client.ipv4}
    daemon.start().ask("ban", addresses=list(lasting))
    storm = "".join(f"{failure(each)}\n" for each in traffic.addresses("10.0.0.0", 60_000))
    chance = random.Random(firewall)
    for _ in range(STORMS):
        before = daemon.status()["jails"]["shop"]["bans"]
        with lab.path(lab.write("/run/storm", storm)).open() as lines:
            writer = server.spawn("ips", "ring", "write", "shop", stdin=lines)
        daemon.wait_until(lambda before=before: daemon.status()["jails"]["shop"]["bans"] > before)
        time.sleep(chance.uniform(0, 0.05))
        daemon.kill()
        writer.kill()
        enforced = [ban["address"] for ban in daemon.json("list", "--jail", "manual")]
        assert sorted(enforced) == sorted(lasting)
        wait_until_read(daemon.start())
    daemon.wait_until(lambda: daemon.status()["bans"]["active"] == len(lasting))
    assert daemon.status()["bans"]["write_errors"] == 0
    assert not passes(client, server)
    daemon.ips("unban", "--all")
    daemon.kill()
    assert daemon.json("list") == []
    wait_until_passes(client, server)


@pytest.mark.parametrize("stamped", [False, True])
def test_lines_that_are_read_again_undo_no_unban_and_repeat_no_ban(daemon, lab, stamped):
    jail = jail_on_ring_and_log(lab)
    daemon.configure(jails={"shop": jail, "brief": jail | {"bantime": 0.5}})
    daemon.start().stop()
    positions = lab.read(f"{STATE}/positions.json")
    daemon.start()
    log_failures(lab, "10.0.0.1", "10.0.0.2", stamped=stamped)
    lines = 6 + log_failures(lab, "10.0.0.3", times=2, stamped=stamped)
    daemon.wait_for_log("[brief] Unban", times=2)
    daemon.ips("unban", "10.0.0.1")
    daemon.kill()

    lab.write(f"{STATE}/positions.json", positions)  # as if the kill had come before their saving
    daemon.start()
    daemon.wait_until(lambda: daemon.status()["sources"][f"file:{traffic.LOG}"]["lines"] == lines)
    assert [jail["bans"] for jail in daemon.status()["jails"].values()] == [0, 0, 0]
    assert daemon.banned() == {"10.0.0.2"}
    log_failures(lab, "10.0.0.1", stamped=stamped)
    daemon.wait_for_log("[shop] Ban 10.0.0.1")


def test_records_that_overflow_the_ring_of_a_dead_daemon_are_counted_by_the_next(daemon, lab):
    daemon.configure(rings={"shop": {"lanes": 1, "size": "128K"}})
    daemon.start().kill()
    clients = traffic.addresses("10.2.0.0", 3000)
    with fipsring.Writer(lab.path(traffic.RING)) as ring:
        accepted = {each: sum(ring.write(failure(each)) for _ in range(3)) for each in clients}
    wait_until_read(daemon.start())
    read = daemon.metric("ips_lines_total")
    assert 0 < read == sum(accepted.values()) < 9000
    assert daemon.metric("ips_lines_lost_total", reason="full") == 9000 - read
    assert daemon.banned() == {each for each in clients if accepted[each] == 3}


def test_bans_return_after_a_reboot_less_the_downtime_and_run_no_action(
    daemon, server, client, webhook, wall_clock, firewall
):
    jails = {"shop": shop_jail(ports=["udp/5000"])}
    daemon.configure(firewall=firewall, jails=jails, actions={"hook": webhook.action()})
    daemon.start().offend(client.ipv4, "10.0.0.1")
    daemon.ask("unban", addresses=["10.0.0.1"])
    daemon.ask("ban", addresses=[client.ipv6], duration=None)
    daemon.ask("ban", addresses=["10.0.0.2"], duration=300)
    before = {ban["address"]: ban["expires"] or math.inf for ban in daemon.bans()}
    daemon.wait_until(lambda: len(webhook.events) == 5)
    reboot(daemon)
    wait_until_passes(client, server, port=5000)

    wall_clock.set_ahead(600)
    daemon.start(wrapper=wall_clock.wrapper)
    del before["10.0.0.2"]
    after = {ban["address"]: ban["expires"] or math.inf for ban in daemon.bans()}
    assert after == pytest.approx(before, abs=0.5, rel=0)
    assert not passes(client, server, port=5000)
    assert not passes(client, server, client.ipv6)
    wait_until_passes(client, server, port=5001)
    daemon.offend("10.0.0.3")
    daemon.wait_until(lambda: ("ban", "10.0.0.3") in webhook.events)
    assert webhook.events[5:] == [("unban", "10.0.0.2"), ("ban", "10.0.0.3")]
