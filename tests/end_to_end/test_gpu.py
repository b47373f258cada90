"""A jail with `gpu`, on a live interface."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest

from tests.dispatcher.device import dispatchers_of, is_gone, need_opencl
from tests.end_to_end.test_packets import INNOCENT, SOURCE, alerts, connect, counted, start
from tests.lab import wait_until
from tests.lab.services import Nginx
from tests.languages.signatures.traffic import request

RULES = 'alert tcp any any -> any 80 (content:"evil"; http_client_body; sid:1;)\n'
ATTACK = request(body=b"evil".center(1000, b"."), method="POST")


@pytest.fixture(autouse=True)
def device(daemon):
    need_opencl()
    yield
    if daemon.process:
        daemon.process.stop()  # a dispatcher that is killed along with the lab leaves its folder


def gpu(daemon):
    return daemon.status()["gpus"][SOURCE]


def await_state(daemon, state):
    daemon.wait_until(lambda: gpu(daemon)["state"] == state, f"a GPU that is {state}", seconds=90)


def drained_connection(client, server):
    near, far = connect(client, server)
    threading.Thread(target=lambda: far.makefile("rb").read(), daemon=True).start()
    return near


def await_offloading(daemon, connection):
    before = counted(daemon, "offloaded_bytes")

    def is_offloading():
        connection.sendall(request(body=b"." * 1000, method="POST"))
        return counted(daemon, "offloaded_bytes") > before

    daemon.wait_until(is_offloading, "a payload to be offloaded")


def cpu_ticks(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]


def test_attack_that_the_device_finds_is_banned(daemon, server, client):
    nginx, padding = Nginx(server), "a" * 600
    client.add_address(INNOCENT)
    start(daemon, 'alert tcp any any -> any 80 (content:"/.env"; http_uri; sid:1;)', gpu="always")
    await_state(daemon, "ready")
    daemon.wait_until(
        lambda: (
            nginx.get(client, f"/?{padding}", source=INNOCENT) == 200
            and counted(daemon, "offloaded_bytes")
        )
    )
    before = counted(daemon, "offloaded_bytes")
    nginx.get(client, f"/.env?{padding}", seconds=2)
    daemon.wait_until(lambda: daemon.banned() == {client.ipv4})
    assert daemon.metric("ips_inspection_offloaded_bytes_total", source=SOURCE) > before

    name = gpu(daemon)["device"]
    assert daemon.metric("ips_inspection_gpu_info", source=SOURCE, device=name, state="ready") == 1
    assert name in daemon.ips("status", "--strict").stdout

    (dispatcher,) = dispatchers_of(daemon.process.pid)
    for pid in [*daemon.pids, dispatcher]:
        assert ("libOpenCL" in Path(f"/proc/{pid}/maps").read_text()) == (pid == dispatcher)
    assert os.stat(f"/proc/{dispatcher}/.").st_uid not in (0, daemon.status()["sandbox"]["uid"])
    daemon.stop()
    wait_until(lambda: is_gone(dispatcher), "the dispatcher to end")


@pytest.mark.parametrize(
    ("number", "reason"),
    [(signal.SIGSTOP, "it has not answered for 5 s"), (signal.SIGKILL, "ended by signal 9")],
    ids=["hangs", "dies"],
)
def test_device_that_fails_skips_no_packet_and_a_reload_brings_it_back(
    daemon, server, client, number, reason
):
    start(daemon, RULES, gpu="always", maxretry=1000, capture_memory="8M")
    connection = drained_connection(client, server)
    await_offloading(daemon, connection)
    (dispatcher,) = dispatchers_of(daemon.process.pid)
    for sent in range(400):
        connection.sendall(ATTACK)
        if sent == 100:
            os.kill(dispatcher, number)
    assert len(alerts(daemon, 400)) == 400
    daemon.wait_for_log(reason)
    status = daemon.status()
    assert [reason in warning for warning in status["warnings"]] == [True]
    assert status["gpus"][SOURCE]["state"] == "failed"
    assert not any(status["sources"][SOURCE]["lost"].values())
    daemon.wait_until(lambda: is_gone(dispatcher), "the dispatcher to be killed")

    daemon.ips("reload")
    await_offloading(daemon, connection)
    assert daemon.status()["warnings"] == []


def test_reload_keeps_the_dispatcher_until_the_rules_change(daemon, server, client):
    start(daemon, RULES, gpu="always")
    await_state(daemon, "ready")
    (first,) = dispatchers_of(daemon.process.pid)
    daemon.ips("reload")
    assert dispatchers_of(daemon.process.pid) == [first]

    daemon.host.lab.write("/etc/ips/web.rules", RULES.replace("evil", "vile"))
    daemon.ips("reload")
    connection = drained_connection(client, server)
    await_offloading(daemon, connection)
    connection.sendall(ATTACK + ATTACK.replace(b"evil", b"vile"))
    assert len(alerts(daemon, 1)) == 1
    assert is_gone(first)

    (second,) = dispatchers_of(daemon.process.pid)
    daemon.configure(workers=2)
    daemon.ips("reload")
    daemon.wait_until(lambda: is_gone(second), "the dispatcher to end")
    assert daemon.status()["gpus"] == {}


def test_missing_device_is_one_warning_for_the_jail(daemon, server, client):
    daemon.host.lab.write("/etc/ips/web.rules", RULES)
    sources = [{"packets": "eth0"}, {"packets": "lo"}]
    jail = {"rules": ["web.rules"], "sources": sources, "gpu": "auto", "maxretry": 1}
    daemon.configure(jails={"web": jail})
    daemon.start(env={"OCL_ICD_VENDORS": "/etc/ips"}).wait_for_log("OpenCL finds no device")
    drained_connection(client, server).sendall(ATTACK)
    daemon.wait_until(lambda: daemon.banned() == {client.ipv4})
    findings = json.loads(daemon.ips("doctor", "--json", check=False).stdout)["findings"]
    assert [it["level"] for it in findings if "OpenCL" in str(it)] == ["warning"]


def test_idle_host_leaves_the_device_idle(daemon):
    start(daemon, RULES, gpu="always")
    await_state(daemon, "ready")
    (dispatcher,) = dispatchers_of(daemon.process.pid)
    uptime = daemon.status()["uptime"]
    daemon.wait_until(lambda: daemon.status()["uptime"] > uptime + 0.5)
    before = cpu_ticks(dispatcher)
    daemon.wait_until(lambda: daemon.status()["uptime"] > uptime + 3)
    assert cpu_ticks(dispatcher) == before


def test_auto_tries_the_device_and_tells_the_result(daemon):
    start(daemon, RULES, gpu="auto").wait_for_log("times as fast as Hyperscan in a trial")
    assert f'{SOURCE}: the GPU "{gpu(daemon)["device"]}"' in daemon.log()
    assert gpu(daemon)["state"] == ("ready" if gpu(daemon)["speed"] > 1 else "slower")
    assert "x Hyperscan" in daemon.ips("status", "--strict").stdout
