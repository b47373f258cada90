"""The second client: one SSH session that echoes a line five times a second."""

import subprocess
import threading
import time

from tests.lab import Host, wait_until
from tests.lab.services import Sshd

_PAUSE_S = 0.2


class Session:
    def __init__(self, sshd: Sshd, client: Host, address: str) -> None:
        self.echoes = 0
        self.slowest_echo_s = 0.0
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._ssh = sshd.start_guess(client, sshd.PASSWORD, source=address, program="cat", **pipes)
        threading.Thread(target=self._chat, daemon=True).start()
        self._ssh.wait_until(lambda: self.echoes, "the first echo")

    def still_echoes(self) -> bool:
        before = self.echoes
        wait_until(lambda: self.echoes > before + 1 or self._ssh.poll() is not None, "an echo", 10)
        return self._ssh.poll() is None

    def _chat(self) -> None:
        try:
            while True:
                sent = time.monotonic()
                self._ssh.stdin.write(b"\n")
                if not self._ssh.stdout.read(1):
                    return
                if self.echoes:  # the first one waits for the login
                    self.slowest_echo_s = max(self.slowest_echo_s, time.monotonic() - sent)
                self.echoes += 1
                time.sleep(_PAUSE_S)
        except (OSError, ValueError):
            return  # the lab has closed the pipes
