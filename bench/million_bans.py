"""The daemon with a million bans, beside one with none and a bare load of the kernel's map."""

import ctypes
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from socket import inet_aton
from typing import Any

from bench.offenders import MAXRETRY, StoringDaemon, failure_lines, numbered_clients
from bench.programs import memory_mb
from bench.results import Figure, Result, Target, in_rounds, ratio
from tests.end_to_end.daemon import passes, wait_until_passes
from tests.lab import Lab

BANS = 1_000_000
ROUNDS = 3

_HASH_MAP, _NO_PREALLOC = 1, 1
_KEY_BYTES, _VALUE_BYTES = 20, 16


def _bare_load_ms(keys: bytes) -> float:
    """One system call fills a hash map of the kernel's, with a client and two times for each."""
    libbpf = ctypes.CDLL("libbpf.so.1")
    options = (ctypes.c_uint32 * 8)(32, 0, 0, 0, 0, 0, 0, _NO_PREALLOC)  # bpf_map_create_opts
    values, count = bytes(_VALUE_BYTES * BANS), ctypes.c_uint32(BANS)
    started = time.perf_counter()
    fd = libbpf.bpf_map_create(_HASH_MAP, b"bare", _KEY_BYTES, _VALUE_BYTES, BANS, options)
    error = fd if fd < 0 else libbpf.bpf_map_update_batch(fd, keys, values, ctypes.byref(count), 0)
    seconds = time.perf_counter() - started
    if error or count.value != BANS:
        raise SystemExit(f"the bare load failed: {os.strerror(-error)}")
    os.close(fd)
    return seconds * 1e3


def _start_ms(daemon: Any, bans: int) -> float:
    """From the command to its `Ready`, Python's own start-up included."""
    started = time.perf_counter()
    process = daemon.spawn()
    while "Ready" not in process.output():
        if process.poll() is not None or time.perf_counter() - started > 120:
            raise SystemExit(f"the daemon did not start:\n{daemon.log()}")
        time.sleep(0.005)
    seconds = time.perf_counter() - started
    if (active := daemon.status()["bans"]["active"]) != bans:
        raise SystemExit(f"the daemon is ready with {active:,} bans, not {bans:,}")
    return seconds * 1e3


def _stop_ms(daemon: Any) -> float:
    started = time.perf_counter()
    daemon.process.terminate()
    if daemon.process.wait():
        raise SystemExit(f"the daemon did not stop cleanly:\n{daemon.log()}")
    return (time.perf_counter() - started) * 1e3


def _status_ms(daemon: Any) -> float:
    """On the socket: the command's start-up would hide any difference."""
    started = time.perf_counter()
    for _ in range(20):
        daemon.status()
    return (time.perf_counter() - started) * 1e3 / 20


def _listing(daemon: Any) -> Iterator[Result]:
    before_mb = peak_mb = memory_mb(daemon.process.pid)
    started = time.perf_counter()
    command = daemon.host.spawn("ips", "list", stdout=subprocess.PIPE)
    first_ms = command_mb = 0.0
    bans = 0
    while lines := command.stdout.readlines(2**18):
        first_ms = first_ms or (time.perf_counter() - started) * 1e3
        bans += sum(line.startswith(b"10.") for line in lines)
        command_mb = max(command_mb, memory_mb(command.pid, "VmHWM"))
        peak_mb = max(peak_mb, memory_mb(daemon.process.pid))
    whole_ms = (time.perf_counter() - started) * 1e3
    if command.wait() or bans != BANS:
        raise SystemExit(f"ips list printed {bans:,} bans: {command.output()}")
    yield Figure("ips list, first lines", [first_ms], "ms")
    yield Figure("ips list, all", [whole_ms], "ms")
    yield Figure("ips list, the command's peak memory", [command_mb], "MB")
    # Holding every ban as text would take some 100 MB.
    yield Target(Figure("ips list, the daemon's growth", [peak_mb - before_mb], "MB"), at_most=20)


def _memory_mb(daemon: Any) -> float:
    maps_mb = daemon.status()["firewall"]["memory_bytes"] / 1e6
    return float(memory_mb(daemon.process.pid, "VmHWM") + maps_mb)


def measure() -> Iterator[Result]:
    clients = list(numbered_clients(0, BANS))
    keys = b"".join(bytes(10) + b"\xff\xff" + inet_aton(each) + b"\x80\0\0\0" for each in clients)
    with Lab() as lab, Lab() as other_lab:
        server, client = lab.pair()
        seeded = StoringDaemon(server, max_bans=BANS)
        full, empty = seeded.daemon, StoringDaemon(other_lab.pair()[0], max_bans=BANS).daemon
        offender = client.add_address(clients[-1])
        wait_until_passes(client, server, offender)
        full.start()
        seeded.feed(failure_lines(clients, MAXRETRY))
        seeded.wait_until_stored(BANS)
        memory = {"after making them": [_memory_mb(full)]}
        full.stop()
        seeded.expect_stored(BANS)

        def start_full(how: str) -> float:
            milliseconds = _start_ms(full, BANS)
            if passes(client, server, offender):
                raise SystemExit("the daemon is ready, and a banned client gets through")
            memory.setdefault(how, []).append(_memory_mb(full))
            return milliseconds

        def after_reboot() -> float:
            full.ips("detach")
            wait_until_passes(client, server, offender)
            return start_full("after restoring them")

        def restart() -> float:
            milliseconds = start_full("after adopting them")
            full.stop()
            return milliseconds

        steps: dict[str, Callable[[], float]] = {
            "bare batched load": lambda: _bare_load_ms(keys),
            "start with none": lambda: _start_ms(empty, 0),
            "start from the database": after_reboot,
            "status with none": lambda: _status_ms(empty),
            "status with a million": lambda: _status_ms(full),
            "shutdown with none": lambda: _stop_ms(empty),
            "shutdown with a million": lambda: _stop_ms(full),
            "restart, with the bans still in the kernel": restart,
        }
        figures = in_rounds(steps, "ms", ROUNDS)
        yield from figures
        bare, _, start, status_empty, status, stop_empty, stop, _ = figures
        yield Target(ratio("start over the bare load", start, bare), at_most=10)
        yield Target(ratio("status over that with none", status, status_empty), at_most=1.5)
        # To walk them costs about what it does to load them.
        extra = [a - b for a, b in zip(stop.samples, stop_empty.samples, strict=True)]
        longer = ratio("shutdown's extra time over the bare load", Figure("", extra, "ms"), bare)
        yield Target(longer, at_most=0.25)
        for how, samples in memory.items():
            yield Target(Figure(f"peak memory with kernel maps, {how}", samples, "MB"), at_most=500)
        yield from _listing(full.start())
