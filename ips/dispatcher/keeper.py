"""Stays outside the sandbox, to do for the dispatcher what a hung or dead process cannot.

It kills the dispatcher when its socket is closed, tells how it ended, and removes its folder. It
reads nothing from the socket, and loads no driver.
"""

import os
import select
import signal
import socket
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ips.base.errors import IpsError
from ips.protocol.dispatcher import send_failure

_DEATH_PATIENCE_S = 2  # a process that is stuck in a kernel driver does not die


def keep(link: socket.socket) -> None:
    stop, stopper = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(stopper)
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        with tempfile.TemporaryDirectory(prefix="ips-gpu-", ignore_cleanup_errors=True) as folder:
            if not (child := os.fork()):
                _dispatch(link, Path(folder))
            reason = _outlive(child, link, stop)
    except OSError as error:
        reason = f"cannot start its dispatcher: {error.strerror}"
    with suppress(OSError):
        link.setblocking(False)
        send_failure(link, reason)


def _dispatch(link: socket.socket, folder: Path) -> NoReturn:
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.setpgid(0, 0)  # with the programs that a driver runs
        from ips.dispatcher.serving import serve

        serve(link, folder)
    except Exception as error:
        send_failure(link, str(error) if isinstance(error, IpsError) else repr(error))
    finally:
        os._exit(1)  # a driver's own farewell may hang


def _outlive(child: int, link: socket.socket, stop: int) -> str:
    poller, ended = select.poll(), os.pidfd_open(child)
    poller.register(link, select.POLLRDHUP)
    poller.register(ended, select.POLLIN)
    poller.register(stop, select.POLLIN)
    poller.poll()
    for kill in os.kill, os.killpg:
        with suppress(ProcessLookupError):
            kill(child, signal.SIGKILL)
    if not select.select([ended], [], [], _DEATH_PATIENCE_S)[0]:
        return "its driver is stuck in the kernel"
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) < 0:
        return f"its dispatcher has ended by signal {-status} ({signal.strsignal(-status)})"
    return f"its dispatcher has ended with status {status}"
