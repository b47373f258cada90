import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.lab import wait_until
from tests.needs import ROOT


@pytest.fixture
def start(lab):
    """`lab` is here for what it needs. Afterwards, nothing that the demo started may be left."""
    mark = f"DEMO_UNDER_TEST={os.getpid()}"

    def start(*command):
        # --old-file: the other tests are running from this build.
        command = command or ("make", "--old-file=setup", "--old-file=peers", "demo")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(["env", mark, *command], cwd=ROOT, process_group=0, **pipes)

    def survivors():
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark.encode() in (process / "environ").read_bytes():
                    yield (process / "cmdline").read_text()

    def machine():
        paths = ["/run/ips", "/var/lib/ips", "/etc/ips", "/sys/fs/bpf/ips", "/run/netns/server"]
        return [os.path.exists(path) for path in paths], sorted(os.listdir("/sys/class/net"))

    before = machine()
    yield start
    wait_until(lambda: not any(survivors()), lambda: f"{list(survivors())} to end", 10)
    assert machine() == before


def test_demo_bans_drops_and_lets_back_in(start):
    demo = start()
    shown, errors = demo.communicate(timeout=120)
    assert demo.returncode == 0, shown + errors
    steps = [
        "sshd logs into the ring",
        "[sshd] Ban 203.0.113.2",
        "The XDP program has dropped",
        "[sshd] Unban 203.0.113.2",
        "gets through to sshd again",
        "The user stayed connected",
    ]
    assert sorted(steps, key=shown.index) == steps


def test_demo_fails_if_the_ban_drops_nothing(start):
    program = (
        "import sys, demo.story, demo.__main__;"
        "demo.story.SETTINGS += '    ports: [tcp/9]';"
        "sys.exit(demo.__main__.main())"
    )
    demo = start(sys.executable, "-c", program)
    shown, errors = demo.communicate(timeout=120)
    assert demo.returncode == 1
    assert "This did not happen: A ping gets no answer" in errors
    assert "expires" not in shown


def test_ctrl_c_leaves_nothing_behind(start):
    demo = start()
    assert any("sshd logs into the ring" in line for line in demo.stdout)
    os.killpg(demo.pid, signal.SIGINT)
    _, errors = demo.communicate(timeout=60)
    assert demo.returncode != 0
    assert "Interrupted" in errors
    assert "Traceback" not in errors


def test_demo_without_root_says_so_before_any_setup(start):
    # A user namespace with no mapping: the caller is nobody, and can still read the checkout.
    demo = start("unshare", "--user", "make", "demo")
    shown, errors = demo.communicate(timeout=60)
    assert (demo.returncode, shown.count("pip")) == (2, 0)
    assert "sudo make demo" in errors
