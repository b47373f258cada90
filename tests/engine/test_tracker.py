import random
from collections import defaultdict
from ipaddress import IPv4Address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.scanning import events_of, jail_of, run_scan, stamped


def failure_lines(failures):
    return [
        stamped(time, f"failed from {address}")
        if count == 1
        else stamped(time, f"message repeated {count} times: [ failed from {address}]")
        for time, address, count in failures
    ]


def model_bans(failures, maxretry, findtime, bantime):
    stamps, free_at, bans = defaultdict(list), {}, []
    for line, (time, address, count) in enumerate(failures, 1):
        for _ in range(count):
            if time >= free_at.get(address, time):
                last = stamps[address] = [*stamps[address], time][-maxretry:]
                if len(last) == maxretry and max(last) - min(last) <= findtime:
                    stamps[address], free_at[address] = [], time + bantime
                    bans.append((line, address))
    return bans


def random_failures(seed, total, clients, backwards):
    rng, time, failures = random.Random(seed), 1000, []
    for _ in range(total):
        time += rng.choice([0, 0, 1, 1, 2, 9])
        late = rng.choice([0, 0, 0, 3]) if backwards else 0
        address = str(IPv4Address("198.18.0.1") + rng.randrange(clients))
        failures.append((time - late, address, rng.choice([1, 1, 1, 1, 2, 7])))
    return failures


@given(
    seed=st.integers(),
    clients=st.sampled_from([1, 3, 40]),
    maxretry=st.sampled_from([1, 2, 3, 5, 17, 63, 64]),
    findtime=st.sampled_from([1, 5, 20, 70, 400]),
    bantime=st.integers(1, 60),
    backwards=st.booleans(),
)
def test_bans_agree_with_a_naive_model(seed, clients, maxretry, findtime, bantime, backwards):
    failures = random_failures(seed, 300, clients, backwards)
    jail = jail_of(maxretry=maxretry, findtime=findtime, bantime=bantime)
    expected = model_bans(failures, maxretry, findtime, bantime)
    assert events_of("ban", jail, failure_lines(failures)) == expected


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_many_batches_agree_with_the_model_for_any_number_of_workers(workers):
    failures = random_failures(7, 30_000, 2_000, backwards=False)
    jail = jail_of(maxretry=4, findtime=3000, bantime=900)
    expected = model_bans(failures, 4, 3000, 900)
    assert len(expected) > 1000
    assert events_of("ban", jail, failure_lines(failures), workers=workers) == expected


@given(seed=st.integers(), maxretry=st.integers(65, 700), pace=st.floats(1.0, 1.3))
def test_a_large_maxretry_never_bans_early_nor_much_late(seed, maxretry, pace):
    failures = random_failures(seed, 900, 1, backwards=True)
    findtime = int(maxretry * pace)
    jail = jail_of(maxretry=maxretry, findtime=findtime, bantime=None)
    never = [(10**9, "")]
    earliest = (model_bans(failures, maxretry, findtime, 10**9) or never)[0][0]
    latest = (model_bans(failures, maxretry + maxretry // 62 + 1, findtime, 10**9) or never)[0][0]
    assert earliest <= (events_of("ban", jail, failure_lines(failures)) or never)[0][0] <= latest


@pytest.mark.parametrize(("last", "bans"), [(10, 1), (11, 0)])
def test_the_window_includes_both_its_ends(last, bans):
    lines = failure_lines((time, "192.0.2.1", 1) for time in (0, 5, last))
    assert len(events_of("ban", jail_of(maxretry=3, findtime=10), lines)) == bans


def test_an_ipv6_client_is_its_network():
    addresses = ["2001:db8:1:2::1", "2001:db8:1:3::1", "2001:db8:1:2:ffff::2"]
    lines = failure_lines((0, address, 1) for address in addresses)
    assert events_of("ban", jail_of(maxretry=2), lines) == [(3, "2001:db8:1:2::/64")]
    assert events_of("ban", jail_of(maxretry=2, ipv6_prefix=48), lines) == [(2, "2001:db8:1::/48")]


def test_a_mapped_address_is_the_same_client_as_ipv4():
    lines = failure_lines([(0, "::ffff:192.0.2.1", 1), (0, "192.0.2.1", 1)])
    assert events_of("ban", jail_of(maxretry=2), lines) == [(2, "192.0.2.1")]


@pytest.mark.parametrize("where", ["config", "jail"])
def test_an_ignored_address_is_reported_but_does_not_count_against_its_network(where):
    ignoreip = (ip_network("2001:db8::1"),)
    jail = jail_of(maxretry=2, ignoreip=ignoreip if where == "jail" else ())
    lines = failure_lines([(0, "2001:db8::1", 5), (0, "2001:db8::2", 1), (0, "2001:db8::3", 1)])
    _, events = run_scan([jail], lines, ignoreip=ignoreip if where == "config" else ())
    assert [(event["event"], event["line"]) for event in events] == [
        ("failure", 1),
        ("failure", 2),
        ("failure", 3),
        ("ban", 3),
    ]


def test_jails_count_apart():
    jails = [jail_of(name="quick", maxretry=2), jail_of(name="patient", maxretry=3)]
    _, events = run_scan(jails, failure_lines([(0, "192.0.2.1", 1)] * 3))
    bans = [(event["jail"], event["line"]) for event in events if event["event"] == "ban"]
    assert bans == [("quick", 2), ("patient", 3)]
