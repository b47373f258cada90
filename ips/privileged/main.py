"""`ips run`: takes the folders, starts the daemon, and follows the host until the daemon ends."""

import math
import os
import resource
import select
import signal
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ips.base.errors import IpsError
from ips.base.log import logging_to_stderr
from ips.base.signals import signal_pipe
from ips.firewall.lists.bounds import tcp_ports
from ips.host.changes import TopologyChanges
from ips.host.lock import STATE_MODE, FolderLock, announce_leaving, owning
from ips.model.config import Config, Locations
from ips.outputs.catalog import needs
from ips.privileged.daemon_process import DaemonProcess
from ips.privileged.lifecycle import Lifecycle, Newsboard
from ips.privileged.situations import Situations
from ips.privileged.state_folder import StateFolder
from ips.privileged.systemd import Notifier
from ips.privileged.table import build_table
from ips.protocol.channel import ChannelServer
from ips.protocol.control import DRY_RUN_FOLDER

_LOCK_PATIENCE_S = 1  # for a command that works without the daemon, or a daemon just killed
_STOP_PATIENCE_S = 60  # a million bans may be waiting for the disk
_TICK_S = 1
_MAX_TOPOLOGY_PAUSE_S = 2
_TOPOLOGY_DUTY = 0.1  # the share of the time that following a restless host may take
_SIGNALS = signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD


def run(config_path: Path | None, dry_run: bool) -> None:
    _prepare_descriptors()
    with logging_to_stderr(), ExitStack() as held:
        _RootProcess(config_path, dry_run, held).run()


def _tcp_ports(config: Config) -> frozenset[int]:
    return needs(config).tcp_ports | tcp_ports(config.lists)


def _prepare_descriptors() -> None:
    # If stderr was closed, the next file to be opened would receive the log.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # every followed log stays open


class _RootProcess:
    def __init__(self, config_path: Path | None, dry_run: bool, held: ExitStack) -> None:
        self._notifier, self._news = Notifier(), Newsboard()
        self._signals = signal_pipe(*_SIGNALS)
        self._is_stopping = False
        self._kill_at_s = math.inf
        self._daemon = DaemonProcess()  # first, so that it loads its code meanwhile
        held.callback(lambda: self._daemon.kill())
        self._changes = held.enter_context(closing(TopologyChanges()))  # before the first look
        self._situations = situations = Situations(
            config_path,
            on_change=lambda: self._news.post("situation"),
            tcp_ports=lambda config: frozenset() if dry_run else _tcp_ports(config),
        )
        config = situations.now.config
        control_folder, self._locks = _lock(config.locations, dry_run, held)
        held.callback(situations.close)
        self._lifecycle = lifecycle = Lifecycle(situations, self._notifier, self._locks, dry_run)
        self._table = build_table(situations, lifecycle, self._news, control_folder, dry_run)
        if not dry_run:  # last, so that a start which is refused above gives nothing away
            situations.parts.append(StateFolder(config, lifecycle.account, self._replace_daemon))
        situations.duties.log_warnings()

    def run(self) -> None:
        while True:
            self._lifecycle.daemon_starts()
            ChannelServer(self._daemon.socket, self._table)
            self._follow_until_daemon_ends()
            with suppress(BlockingIOError):  # a signal may have gone to both
                self._obey(os.read(self._signals, 256))
            if self._is_stopping or not self._lifecycle.wants_restart:
                break
            self._situations.daemon_ended()
            self._news.dismiss_reader()
            self._daemon = DaemonProcess()
        was_told_to_stop = self._is_stopping
        self._leave()
        self._situations.daemon_ended()
        if self._lifecycle.failure:
            raise self._lifecycle.failure
        self._daemon.check_status(was_told_to_stop)

    def _follow_until_daemon_ends(self) -> None:
        next_tick_s = time.monotonic() + _TICK_S
        next_look_s, is_host_stale = 0.0, False
        while not self._daemon.has_ended():
            poller = select.poll()
            poller.register(self._signals, select.POLLIN)
            if not is_host_stale:
                poller.register(self._changes, select.POLLIN)
            wake_s = min(next_tick_s, next_look_s) if is_host_stale else next_tick_s
            ready = dict(poller.poll(max(0, wake_s - time.monotonic()) * 1000))
            if self._signals in ready:
                self._obey(os.read(self._signals, 256))
            is_host_stale |= self._changes.fileno() in ready
            if is_host_stale and (began_s := time.monotonic()) >= next_look_s:
                self._changes.drain()
                is_host_stale = not self._situations.follow_host()
                pause_s = min(_MAX_TOPOLOGY_PAUSE_S, (time.monotonic() - began_s) / _TOPOLOGY_DUTY)
                next_look_s = time.monotonic() + (_TICK_S if is_host_stale else pause_s)
            if time.monotonic() >= self._kill_at_s and not self._daemon.has_ended():
                raise IpsError(
                    f"the daemon did not stop within {_STOP_PATIENCE_S} s, and is killed"
                )
            if time.monotonic() >= next_tick_s:
                self._situations.tick()
                next_tick_s = time.monotonic() + _TICK_S

    def _obey(self, signals: bytes) -> None:
        if signal.SIGHUP in signals:
            self._news.post("reload")
        if signal.SIGTERM in signals or signal.SIGINT in signals:
            self._leave()
            self._news.post("stop")

    def _replace_daemon(self) -> None:
        self._lifecycle.wants_restart = True
        self._news.post("stop")

    def _leave(self) -> None:
        if not self._is_stopping:
            self._is_stopping, self._kill_at_s = True, time.monotonic() + _STOP_PATIENCE_S
            self._notifier.stopping()
            for lock in self._locks:
                announce_leaving(lock.fileno())


def _lock(
    locations: Locations, dry_run: bool, held: ExitStack
) -> tuple[Path | None, list[FolderLock]]:
    """Also returns the folder for the control socket."""
    if not dry_run:
        return locations.runtime_dir, held.enter_context(owning(locations, _LOCK_PATIENCE_S))
    folder = locations.runtime_dir / DRY_RUN_FOLDER
    with suppress(IpsError):  # a dry run needs neither root nor the daemon's absence
        return folder, [held.enter_context(FolderLock(folder, STATE_MODE))]
    return None, []
