"""Stays outside the sandbox, to do for the dispatcher what a hung or dead process cannot.

It kills the dispatcher when its socket is closed, tells how it ended, and removes its folder. It
reads nothing from the socket, and loads no driver.
"""

import os
import select
import shutil
import signal
import socket
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn

from ips.base.errors import IpsError
from ips.base.signals import how_it_ended, signal_pipe
from ips.protocol.dispatcher import send_failure

_DEATH_PATIENCE_S = 2  # a process that is stuck in a kernel driver does not die
_LAST_WORDS_BYTES = 300  # of what the driver has written to stderr


def keep(link: socket.socket) -> None:
    stop = signal_pipe(signal.SIGTERM)
    try:
        with ExitStack() as afterwards:
            # Not TemporaryDirectory: in older Pythons its clean-up can chmod through a link.
            folder = tempfile.mkdtemp(prefix="ips-gpu-", dir="/tmp")
            afterwards.callback(shutil.rmtree, folder, ignore_errors=True)
            errors, their_errors = os.pipe()
            if not (child := os.fork()):
                os.dup2(their_errors, 2)
                _dispatch(link, Path(folder))
            reason = _outlive(child, link, stop, errors)
    except OSError as error:
        reason = f"cannot start its dispatcher: {error}"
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


def _outlive(child: int, link: socket.socket, stop: int, errors: int) -> str:
    poller, ended, last_words = select.poll(), os.pidfd_open(child), b""
    poller.register(link, select.POLLRDHUP)
    for fd in ended, stop, errors:
        poller.register(fd, select.POLLIN)
    is_over = False
    while not is_over:
        ready = dict(poller.poll())
        if ready.pop(errors, None):
            last_words = (last_words + os.read(errors, 1 << 16))[-_LAST_WORDS_BYTES:]
        is_over = bool(ready)
    words = " ".join(last_words.decode(errors="replace").split())
    return _kill(child, ended) + f', after "{words}"' * bool(words)


def _kill(child: int, ended: int) -> str:
    for kill in os.kill, os.killpg:
        with suppress(ProcessLookupError):
            kill(child, signal.SIGKILL)
    if not select.select([ended], [], [], _DEATH_PATIENCE_S)[0]:
        return "its driver is stuck in the kernel"
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return f"its dispatcher has ended {how_it_ended(status)}"
