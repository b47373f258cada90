"""Where the person who runs this command is logged in from.

sudo and su strip SSH_CONNECTION, but the shell that ran them still has it. Inside tmux or screen it
names whoever started the session, so the terminals that are attached now are asked too.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ips.base.addresses import Network, format_network, parse_network

_PROC = Path("/proc")
_VARIABLES = (b"SSH_CONNECTION=", b"SSH_CLIENT=")
_MULTIPLEXERS = ("tmux", "screen")


@dataclass(frozen=True)
class _Process:
    pid: int
    parent: int
    name: str
    owner: int

    @property
    def is_multiplexer(self) -> bool:
        return self.name.lower().startswith(_MULTIPLEXERS)


def ssh_clients() -> set[Network]:
    lineage = list(_lineage(os.getpid()))
    if owners := {process.owner for process in lineage if process.is_multiplexer}:
        for entry in _PROC.glob("[0-9]*"):
            process = _read_process(int(entry.name))
            if process and process.is_multiplexer and process.owner in owners:
                lineage += _lineage(process.pid)
    return {client for process in set(lineage) for client in _clients_of(process.pid)}


def ssh_sessions() -> list[str]:
    """The same, as a request to the daemon carries them."""
    return sorted(map(format_network, ssh_clients()))


def _read_process(pid: int) -> _Process | None:
    try:
        status = (_PROC / str(pid) / "status").read_text(errors="replace")
    except OSError:
        return None
    fields = {key: value for key, _, value in (line.partition(":") for line in status.split("\n"))}
    return _Process(pid, int(fields["PPid"]), fields["Name"].strip(), int(fields["Uid"].split()[0]))


def _lineage(pid: int) -> Iterator[_Process]:
    while process := _read_process(pid):
        yield process
        pid = process.parent


def _clients_of(pid: int) -> Iterator[Network]:
    try:
        environment = (_PROC / str(pid) / "environ").read_bytes()
    except OSError:
        return
    for variable in environment.split(b"\0"):
        if variable.startswith(_VARIABLES):
            with suppress(ValueError):
                yield parse_network(variable.partition(b"=")[2].partition(b" ")[0].decode())
