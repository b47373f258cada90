"""Sends the report by mail after each midnight, or each Monday's.

A file holds, for each action, the end of the last period that was sent. The next report begins
there, so a restart neither repeats one nor leaves a gap, and one that was missed is sent late.
"""

import math
import os
import socket
import threading
import time
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from ips.base.errors import IpsError
from ips.base.terminal import printable
from ips.model.config import Config, MailSettings
from ips.protocol.control import UnixTime
from ips.protocol.firewall import open_list_file
from ips.protocol.requests import Root

FILE_NAME = "counts.sent.json"
RETRY_S = 600

_SETTLE_S = 30  # for the period's last counts to be saved
_WEEK_S = 7 * 86400


class _Sent(msgspec.Struct):
    version: Literal[1]
    until: dict[str, UnixTime]  # by action


def period_end(rhythm: str, now: float) -> float:
    """Of the last whole day or week, in local time."""
    day = date.fromtimestamp(now - _SETTLE_S)
    day -= timedelta(day.weekday() if rhythm == "weekly" else 0)
    return datetime(day.year, day.month, day.day).timestamp()


class MailedReports:
    """For one thread. Reports are made on another, one at a time."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self._until: dict[str, float] | None = None  # None: not read yet
        self._saved: dict[str, float] = {}
        self._failures: dict[str, tuple[float, str]] = {}  # when to try again, and why
        self._sender: threading.Thread | None = None

    def tick(self, config: Config, now: float) -> None:
        """Raises IpsError for as long as a report is overdue."""
        actions = [a for a in config.actions.values() if isinstance(a, MailSettings) and a.report]
        if actions and not (self._sender and self._sender.is_alive()):
            self._start_next(config, actions, now)
            self._save(config.locations.state_dir / FILE_NAME)
        if faults := [
            f'action "{action.name}" could not send its report: {failure[1]}'
            for action in actions
            if (failure := self._failures.get(action.name))
        ]:
            raise IpsError("; ".join(faults))

    def close(self, config: Config, patience_s: float = 5) -> None:
        """A report that is not through by then is sent after the next start."""
        if self._sender:
            self._sender.join(patience_s)
            self._save(config.locations.state_dir / FILE_NAME)

    def _start_next(self, config: Config, actions: list[MailSettings], now: float) -> None:
        known = self._until
        if known is None:
            self._until = {}  # so that a damaged file is told of once, and then replaced
            known = self._saved = _read(config.locations.state_dir / FILE_NAME)
        ends = {action.name: period_end(str(action.report), now) for action in actions}
        # A new action waits for its first period to end. So does one after the clock was far ahead.
        self._until = until = {
            name: known[name] if known.get(name, math.inf) < now + _WEEK_S else end
            for name, end in ends.items()
        }
        for action in actions:
            retry_at, _ = self._failures.get(action.name, (0, ""))
            if until[action.name] < ends[action.name] and time.monotonic() >= retry_at:
                send = partial(self._send, config, action, until, ends[action.name])
                self._sender = threading.Thread(target=send, name="report", daemon=True)
                self._sender.start()
                return

    def _send(
        self, config: Config, action: MailSettings, until: dict[str, float], end: float
    ) -> None:
        try:
            since = max(until[action.name], end - max(config.history_retention, _WEEK_S))
            _mail_report(self._root, config, action, since, end)
        except Exception as error:  # whatever it is, `status` must show it
            self._failures[action.name] = time.monotonic() + RETRY_S, printable(str(error))
        else:
            until[action.name] = end
            self._failures.pop(action.name, None)

    def _save(self, path: Path) -> None:
        if (until := dict(self._until or {})) == self._saved:
            return
        draft = path.with_suffix(".new")
        try:
            with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:
                file.write(msgspec.json.encode(_Sent(1, until)))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            raise IpsError(
                f"cannot write {path}: {error.strerror}. A restart may repeat or skip a report"
            ) from None
        self._saved = until


def _read(path: Path) -> dict[str, float]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Sent).until
    except FileNotFoundError:
        return {}
    except (OSError, msgspec.DecodeError) as error:
        raise IpsError(f"cannot read {path}, so a report may be skipped: {error}") from None


def _mail_report(
    root: Root, config: Config, action: MailSettings, since: float, until: float
) -> None:
    from ips.bans.past.figures import figures
    from ips.bans.past.places import with_places
    from ips.host.geo import GeoLookup
    from ips.outputs.actions.mail import Mail
    from ips.outputs.report.letter import letter
    from ips.outputs.secrets import through

    found = figures(config.locations.state_dir, since, until, bool(config.geo.paths))
    if config.geo.paths:
        with_places(found, GeoLookup(config.geo, partial(open_list_file, root)))
    message = letter(found.summary, socket.gethostname(), action.sends_lines)
    Mail(action, through(root)).send(message)
