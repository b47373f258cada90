"""Starts the daemon, and learns how it ended."""

import os
import signal
import socket

from ips.base.errors import IpsError
from ips.base.signals import how_it_ended
from ips.host.own_program import start_own_program


class DaemonProcess:
    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair()
        with theirs:
            self._process = start_own_program("ips.daemon", theirs)

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def check_status(self, was_told_to_stop: bool) -> None:
        """An end that nobody asked for is a failure whatever its status, so systemd restarts us."""
        status = self._process.wait()
        if not was_told_to_stop or status not in (0, -signal.SIGTERM):
            raise IpsError(f"the daemon has ended, {how_it_ended(status)}; bans stay in force")

    def kill(self) -> None:
        """Without CAP_KILL, it ends by itself when this process does."""
        if not self.has_ended():
            try:
                os.kill(self._process.pid, signal.SIGKILL)
            except PermissionError:
                return
            self._process.wait()
