import os
import shutil
import subprocess
import sys

from tests.needs import ROOT

ASK = [sys.executable, "-c", "from ips.host.ssh_client import *; print(*ssh_clients())"]


def clients_seen(command, **variables):
    run = subprocess.run(
        command, env=os.environ | variables, cwd=ROOT, capture_output=True, text=True, check=True
    )
    return run.stdout.split()


def test_client_is_found_though_the_variable_was_stripped():
    stripped = ["sh", "-c", 'env -u SSH_CONNECTION "$@"; true', "sh", *ASK]
    seen = clients_seen(stripped, SSH_CONNECTION="::ffff:198.51.100.7 50000 203.0.113.1 22")
    assert "198.51.100.7/32" in seen


def test_zone_and_junk_in_the_variables_do_no_harm():
    assert "fe80::7/128" in clients_seen(ASK, SSH_CLIENT="fe80::7%eth0 5 22", SSH_CONNECTION="\xff")


def test_terminal_attached_to_the_multiplexer_is_found(tmp_path):
    # Both ends of tmux are known by their process's name.
    multiplexer = shutil.copy("/bin/sh", tmp_path / "tmux")
    attached = {"SSH_CONNECTION": "198.51.100.8 50000 203.0.113.1 22"}
    with subprocess.Popen([multiplexer, "-c", "read _"], env=attached, stdin=subprocess.PIPE):
        assert "198.51.100.8/32" in clients_seen([multiplexer, "-c", '"$@"; true', "sh", *ASK])
