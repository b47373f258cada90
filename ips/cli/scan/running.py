"""Feeds logs to a scan, with progress on a terminal."""

import os
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from ips.base.terminal import printable
from ips.cli.scan.inputs import Log, open_log
from ips.engine.scan import Scan
from ips.host.sandbox.named_files import Opener

_QUIET_SECONDS = 0.3
_COPYING_SECONDS = 60
_ROTATION_SUFFIX = re.compile(r"([.-][0-9]+)*(\.(gz|bz2|xz))?$")


def _show_progress(scan: Scan, log: Log, reader: threading.Thread) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    # Summed over several jails, they would mislead: for some, every request is one.
    failures = ", {task.fields[failures]:,} failures" * (len(scan.jails) == 1)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[lines]:,} lines" + failures),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(printable(log.name), total=log.size, lines=0, failures=0)
        while reader.is_alive():
            totals = scan.totals()
            position = os.lseek(log.file_fd, 0, os.SEEK_CUR) if log.size else 0
            progress.update(task, completed=position, lines=totals.lines, failures=totals.failures)
            reader.join(0.1)


def _read(scan: Scan, log: Log, *, named: bool, progress: bool) -> None:
    """On a thread of its own, since the engine would not notice Ctrl-C."""
    faults: list[OSError] = []

    def read() -> None:
        try:
            scan.read(log.fd, written_by=log.modified, name=log.name if named else None)
        except OSError as fault:
            faults.append(fault)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(_QUIET_SECONDS)
    if progress and reader.is_alive():
        _show_progress(scan, log, reader)
    reader.join()
    if faults:
        raise faults[0]


def _is_one_log(names: Sequence[str]) -> bool:
    return len({_ROTATION_SUFFIX.sub("", name) for name in names}) == 1


def oldest_first(names: Sequence[str]) -> Sequence[str]:
    """`auth.log*` names a log's rotations newest first, and bans need them as they were written."""
    if not _is_one_log(names) or not all(map(os.path.isfile, names)):
        return names
    written = {name: os.path.getmtime(name) for name in names}
    were_copied = max(written.values()) - min(written.values()) < _COPYING_SECONDS
    return (
        sorted(names, key=_place_by_name) if were_copied else sorted(names, key=written.__getitem__)
    )


def _place_by_name(name: str) -> tuple[bool, list[int]]:
    """logrotate's numbers rise with age, its dates fall, and the live log has neither."""
    suffix = re.findall(
        "[0-9]+", name.removeprefix(_ROTATION_SUFFIX.sub("", name)).removesuffix(".bz2")
    )
    is_dated = len("".join(suffix)) >= len("20261214")
    return not suffix, [int(number) if is_dated else -int(number) for number in suffix]


@contextmanager
def missed_lines() -> Iterator[int]:
    """A descriptor for a scan to write to. They are printed at the end, safe for a terminal."""
    from tempfile import TemporaryFile

    with TemporaryFile() as lines:
        yield lines.fileno()
        lines.seek(0)
        if sys.stdout.isatty():
            sys.stdout.writelines(printable(line.rstrip(b"\r\n")) + "\n" for line in lines)
        else:
            sys.stdout.buffer.writelines(lines)


def scan_logs(scan: Scan, names: Sequence[str], opener: Opener, *, writes_events: bool) -> None:
    progress = sys.stderr.isatty() and not (writes_events and sys.stdout.isatty())
    with nullcontext() if _is_one_log(names) else scan.merging():
        for name in names:
            with open_log(name, opener=opener) as log:
                typed = os.isatty(log.file_fd)
                _read(scan, log, named=len(names) > 1, progress=progress and not typed)
