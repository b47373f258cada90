"""Starts one of our own processes: the daemon, or a GPU's dispatcher."""

import os
import socket
import subprocess
import sys

# The rest of root's environment may hold secrets. These start the names of what each process needs.
_VARIABLES = ("TZ", "LANG", "LC_", "SSL_CERT_", "PYTHON", "LD_", "JOURNAL_STREAM", "PATH")


def start_own_program(
    module: str, link: socket.socket, variables: tuple[str, ...] = ()
) -> "subprocess.Popen[bytes]":
    """A new program and no fork, so that nothing of this process's memory is in it."""
    isolation = "-I" if sys.flags.isolated else "-P"  # either way, no code from the cwd
    return subprocess.Popen(
        [sys.executable, isolation, "-m", module, str(link.fileno())],
        env={k: v for k, v in os.environ.items() if k.startswith(_VARIABLES + variables)},
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=[link.fileno()],
        start_new_session=True,  # with no terminal, it cannot type into root's shell
    )
