import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.lab import Lab, wait_until
from tests.lab.services import Journald, Named, Nginx, Sshd
from tests.needs import ROOT


def test_pair_talks_over_both_families_and_from_added_addresses(server, client):
    for source in (client.ipv4, client.ipv6, *map(client.add_address, ["192.0.2.7", "3fff::7"])):
        family, address = (
            (socket.AF_INET6, server.ipv6) if ":" in source else (socket.AF_INET, server.ipv4)
        )
        listener, caller = server.socket(family), client.socket(family)
        listener.bind((address, 0))
        listener.listen()
        caller.bind((source, 0))
        caller.connect(listener.getsockname())
        connection, origin = listener.accept()
        connection.close()
        assert origin[0] == source


def test_bridge_joins_several_hosts(lab):
    first, *others = hosts = [lab.add_host(name) for name in "abc"]
    lab.connect(*hosts)
    for other in others:
        assert first.reaches(other.ipv4, seconds=20)
        assert first.reaches(other.ipv6, seconds=20)


def test_users_and_files_stay_in_their_lab(lab):
    lab.add_user("labuser", "secret")
    lab.write("/var/log/lab-only", "text")
    assert lab.run("id", "-un", user="labuser").stdout == "labuser\n"
    assert "labuser" not in Path("/etc/passwd").read_text()
    assert not Path("/var/log/lab-only").exists()
    with Lab() as other:
        assert "labuser" not in other.read("/etc/passwd")


def test_thread_returns_from_a_host(server):
    before = os.getcwd(), socket.if_nameindex()
    assert {"lo", "eth0"} <= {name for _, name in server.call(socket.if_nameindex)}
    assert server.call(os.path.exists, "/run/lab")
    assert (os.getcwd(), socket.if_nameindex()) == before
    assert not os.path.exists("/run/lab")


def test_killed_owner_leaves_no_process(lab):
    script = (
        "from tests.lab import Lab; lab = Lab(); host = lab.add_host('a');"
        "print(host.run('sh', '-c', 'setsid sleep 600 >/dev/null 2>&1 & echo $!').stdout,"
        " flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as owner:
        namespace = Path(f"/proc/{int(owner.stdout.readline())}/ns/mnt")
        assert namespace.exists()
        owner.kill()
    wait_until(lambda: not namespace.exists(), "the orphan to end")


def test_services_answer_and_log(lab, server, client):
    journal = Journald(server)
    sshd, nginx, named = Sshd(server), Nginx(server), Named(server)
    assert sshd.log_in(client)
    assert not sshd.guess(client, source=client.ipv6)
    assert nginx.get(client, "/private", "wrong") == 401
    assert nginx.get(client, "/private", nginx.PASSWORD, source=client.ipv6) == 200
    assert named.query(client, "elsewhere.test") == "REFUSED"
    wait_until(lambda: f"Failed password for alice from {client.ipv6}" in journal.text())
    wait_until(lambda: "denied" in journal.text("_COMM=named"))
    assert "password mismatch" in lab.read("/var/log/nginx/error.log")
