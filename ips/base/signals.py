"""Signals: those that a process waits for, and the one that ended a child."""

import os
import signal


def signal_pipe(*numbers: int) -> int:
    """Each of these signals arrives on it as one byte."""
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in numbers:
        signal.signal(number, lambda *_: None)
    return reader


def how_it_ended(status: int) -> str:
    """`status` is as `subprocess` gives it."""
    if status < 0:
        return f"by signal {-status} ({signal.strsignal(-status)})"
    return f"with status {status}"
