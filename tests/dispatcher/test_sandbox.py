"""What code in a driver can and cannot do."""

import json
import subprocess
import sys
import tempfile

from tests.needs import need_root

TRIES = """
import json, os, socket, subprocess, sys
from pathlib import Path
from ips.dispatcher.serving import confine_for_driver

own, public = map(Path, sys.argv[1:])
confine_for_driver(own)

def works(action):
    try:
        action()
    except PermissionError:
        return False
    return True

actions = {
    "write in its folder": lambda: (own / "cache").write_text("x"),
    "run a linker": lambda: subprocess.run(["/usr/bin/true"], check=True),
    "list the hardware": lambda: os.listdir("/sys/devices"),
    "name a thread": lambda: Path(f"/proc/self/task/{os.getpid()}/comm").write_text("x"),
    "read a secret": lambda: open("/etc/shadow"),
    "read a public folder": lambda: os.listdir(public),
    "write in a public folder": lambda: (public / "x").write_text("x"),
    "open another device": lambda: open("/dev/zero"),
    "open a TCP socket": lambda: socket.socket(),
    "open a UDP socket": lambda: socket.socket(socket.AF_INET6, socket.SOCK_DGRAM),
    "signal its keeper": lambda: os.kill(os.getppid(), 0),
    "become root": lambda: os.setuid(0),
}
print(json.dumps([name for name, action in actions.items() if works(action)]))
"""


def test_driver_can_compile_and_reaches_neither_files_nor_the_network():
    need_root()
    with tempfile.TemporaryDirectory() as own, tempfile.TemporaryDirectory() as public:
        subprocess.run(["chmod", "777", public], check=True)
        possible = json.loads(subprocess.check_output([sys.executable, "-c", TRIES, own, public]))
    assert possible == ["write in its folder", "run a linker", "list the hardware", "name a thread"]
