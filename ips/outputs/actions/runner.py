"""One action's bounded queue, and the thread that empties it in order."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ips.base.terminal import printable
from ips.model.config import ActionSettings
from ips.outputs.actions.delivery import Delivery
from ips.outputs.actions.notice import Notice
from ips.outputs.errors import DeliveryError

MAX_RETRY_WAIT_SECONDS = 300
_COMPLAINT_INTERVAL_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ActionStats:
    """Every event for the action is in exactly one of the four counts."""

    done: int
    failed: int
    dropped: int
    queued: int  # with those being delivered
    last_error: str | None  # until a delivery succeeds


class Runner:
    def __init__(
        self,
        settings: ActionSettings,
        delivery: Delivery,
        locate: Callable[[list[Notice]], list[Notice]],
    ) -> None:
        self.settings = settings
        self._locate = locate
        self._delivery = self._in_use = delivery
        self._changed = threading.Condition()
        self._waiting: deque[Notice] = deque()
        self._first_waits_since = 0.0
        self._in_flight = self._done = self._failed = self._dropped = self._omitted = 0
        self._last_error: str | None = None
        self._quiet_until: dict[str, float] = {}
        self._finishing = False
        # A daemon thread: one that waits for a slow server must not hold up the exit.
        self._thread = threading.Thread(target=self._run, name="action", daemon=True)
        self._thread.start()

    def replace(self, settings: ActionSettings, delivery: Delivery) -> None:
        """What waits stays, and goes out the new way."""
        with self._changed:
            self.settings, self._delivery = settings, delivery
            self._changed.notify()

    def room(self) -> int:
        return max(0, self.settings.queue - len(self._waiting))

    def offer(self, notices: Sequence[Notice], count: int) -> None:
        """`notices` are the first of `count` events. The rest are dropped."""
        with self._changed:
            taken = notices[: self.room()]
            if taken and not self._waiting:
                self._first_waits_since = time.monotonic()
                self._changed.notify()
            self._waiting.extend(taken)
            self._dropped += count - len(taken)
            self._omitted += count - len(taken)
        if count > len(taken):
            self._complain("dropped", f"cannot keep up; {self._dropped} events dropped so far")

    def stats(self) -> ActionStats:
        with self._changed:
            queued = len(self._waiting) + self._in_flight
            return ActionStats(self._done, self._failed, self._dropped, queued, self._last_error)

    def finish(self) -> None:
        """From now on it delivers without gathering or retrying, and ends when nothing waits."""
        with self._changed:
            self._finishing = True
            self._changed.notify()

    def close(self, deadline: float) -> None:
        self.finish()
        self._thread.join(max(0, deadline - time.monotonic()))
        with self._changed:
            left = len(self._waiting) + self._in_flight
            self._dropped += left
            self._in_flight = 0
            self._waiting.clear()
            self._changed.notify()
        self._in_use.abort()
        if left:
            log.warning('action "%s": stopped with %d events undelivered', self.settings.name, left)

    def _run(self) -> None:
        while batch := self._take():
            error = self._deliver(*batch)
            with self._changed:
                count, self._in_flight = self._in_flight, 0
                if not count:
                    return  # `close` has counted them
                self._last_error = error
                if error is None:
                    self._done += count
                else:
                    self._failed += count
            if error is not None:
                self._complain("failed", f"{error}; {self._failed} events failed so far")

    def _take(self) -> tuple[list[Notice], int] | None:
        with self._changed:
            while not self._finishing:
                due = self._first_waits_since + (self._delivery.gather or 0)
                if self._waiting and due <= time.monotonic():
                    break
                self._changed.wait(due - time.monotonic() if self._waiting else None)
            if not self._waiting:
                return None
            self._in_use = self._delivery
            self._in_flight = len(self._waiting) if self._in_use.gather else 1
            omitted, self._omitted = self._omitted, 0
            return [self._waiting.popleft() for _ in range(self._in_flight)], omitted

    def _deliver(self, notices: list[Notice], omitted: int) -> str | None:
        """Why it failed, if it did."""
        attempt = 0
        while True:
            try:
                self._in_use.deliver(self._locate(notices), omitted)
                return None
            except DeliveryError as error:
                reason = self._last_error = printable(str(error))
                if not error.transient or attempt >= self._in_use.retries:
                    return reason
                if not self._pause(max(self._in_use.backoff * 2**attempt, error.retry_after)):
                    return reason
            except Exception as error:  # out of threads or memory: the next one may pass
                return printable(f"{type(error).__name__}: {error}")
            attempt += 1

    def _pause(self, seconds: float) -> bool:
        """Whether to try again. A reload that mended the action applies to the retry."""
        with self._changed:
            self._changed.wait_for(lambda: self._finishing, min(seconds, MAX_RETRY_WAIT_SECONDS))
            if type(self._delivery) is type(self._in_use):
                self._in_use = self._delivery
            return not self._finishing

    def _complain(self, topic: str, message: str) -> None:
        if (now := time.monotonic()) >= self._quiet_until.get(topic, 0):
            self._quiet_until[topic] = now + _COMPLAINT_INTERVAL_SECONDS
            log.warning('action "%s": %s', self.settings.name, message)
