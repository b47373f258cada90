"""Writes the proposed file, and has a daemon run with it."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from ips.base.errors import IpsError
from ips.cli.display import plural
from ips.cli.setup.proposal import Proposal
from ips.cli.setup.report import wrapped
from ips.host.servers import has_systemd
from ips.host.ssh_client import ssh_sessions
from ips.languages.config import load_config
from ips.languages.config.files import DEFAULT_PATH
from ips.model.config import Config
from ips.protocol.client import NoDaemon, call
from ips.protocol.commands import Reload
from ips.protocol.status import Status

_UNIT = "ips.service"
_LOG = Path("/var/log/ips.log")  # of a daemon that no service manager runs
_ROTATION = Path("/etc/logrotate.d/ips")
_ROTATION_RULES = "weekly", "rotate 4", "maxsize 100M", "copytruncate", "missingok", "su root root"
_START_SECONDS = 300
_SHOWN_LOG_LINES = 10


def is_running(config: Config) -> bool:
    try:
        call(config.locations.runtime_dir, Status())
    except NoDaemon:
        return False
    return True


def apply(proposal: Proposal, config_path: Path | None) -> Iterator[str]:
    """Gives each line for the operator as its step is done."""
    if proposal:
        _write(proposal)
    try:
        config = load_config(config_path)
        if was_running := is_running(config):
            _reload(config)
    except IpsError as error:
        if proposal:  # or the daemon's next start would fail too
            proposal.file.unlink()
        raise IpsError(f"nothing was changed: {error}") from None
    if proposal:
        yield f"Wrote {proposal.file}."
    if was_running:
        yield "Reloaded the daemon."
    elif _has_unit() and (config_path or DEFAULT_PATH).absolute() == DEFAULT_PATH:
        _start_unit()
        yield f"Started {_UNIT}, which will also start at boot."
    else:
        pid = _start_alone(config, config_path)
        _have_log_rotated()
        remedy = "see `ips install-units`" if has_systemd() else "have init run `ips run`"
        yield from wrapped(
            f"Started the daemon as process {pid}, with its log in {_LOG}. No systemd unit runs "
            f"it, so it will NOT start at boot: {remedy}."
        )
    status = call(config.locations.runtime_dir, Status())
    for warning in status.warnings:
        yield from wrapped(warning, "warning: ")
    yield from wrapped(
        f"This host is protected by {plural(len(config.jails), 'jail')}. `ips status` shows them "
        "at work, and `ips unban ADDRESS` lifts a ban."
    )


def _write(proposal: Proposal) -> None:
    """The file appears whole or not at all, and never in place of another."""
    proposal.file.parent.mkdir(0o755, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", encoding="utf-8", dir=proposal.file.parent, prefix=".") as draft:
        draft.write(proposal.text())
        draft.flush()
        os.fchmod(draft.fileno(), 0o644)
        os.fsync(draft.fileno())
        os.link(draft.name, proposal.file)


def _reload(config: Config) -> None:
    """Whatever config the daemon was started with, it reloads that one."""
    runtime_dir = config.locations.runtime_dir
    reloaded = call(runtime_dir, Reload(ssh_sessions()))
    if not config.jails.keys() <= set(reloaded.jails):
        files = ", ".join(call(runtime_dir, Status()).config_files)
        raise IpsError(f"the running daemon has another config ({files}): name that with -c")


def _systemctl(*words: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(["systemctl", *words], capture_output=True, text=True, check=False)


def _has_unit() -> bool:
    return has_systemd() and _systemctl("cat", _UNIT).returncode == 0


def _start_unit() -> None:
    if (result := _systemctl("enable", "--now", _UNIT)).returncode:
        raise IpsError(
            f"the daemon did not start, so this host is NOT protected: {result.stderr.strip()}\n"
            f"`journalctl -u {_UNIT}` and `ips doctor` tell why."
        )


def _have_log_rotated() -> None:
    """Where there is logrotate, and it has no such rule yet."""
    rules = "".join(f"    {rule}\n" for rule in _ROTATION_RULES)
    with suppress(FileNotFoundError, FileExistsError), _ROTATION.open("x") as file:
        os.fchmod(file.fileno(), 0o644)  # it passes over one that others can write
        file.write(f"# Written by `ips setup`.\n{_LOG} {{\n{rules}}}\n")


def _start_alone(config: Config, config_path: Path | None) -> int:
    flags = ["--config", str(config_path.absolute())] if config_path else []
    with open(
        os.open(_LOG, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o600), "rb"
    ) as log:
        start = log.seek(0, os.SEEK_END)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ips", "run", *flags],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        deadline = time.monotonic() + _START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(IpsError):  # one that fails to start hangs up
                if is_running(config):
                    return process.pid
            time.sleep(0.1)
        process.terminate()
        log.seek(start)
        last = log.read().decode(errors="replace").splitlines()[-_SHOWN_LOG_LINES:]
    raise IpsError("\n".join(["the daemon did not start, so this host is NOT protected:", *last]))
