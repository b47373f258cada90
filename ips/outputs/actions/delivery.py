"""What every kind of action has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ips.outputs.actions.notice import Notice
from ips.outputs.actions.transcript import Transcript


class Delivery(ABC):
    """Making one reads its secrets, or raises ConfigError."""

    gather: float | None = None  # how long notices collect, to go together; None: one by one
    retries: int = 0
    backoff: float = 0
    transcript: Transcript | None = None  # only in `ips action test`
    secrets: Sequence[str] = ()  # for a transcript to mask

    @abstractmethod
    def deliver(self, notices: Sequence[Notice], omitted: int) -> None:
        """One attempt, within the action's timeout. `omitted` did not fit the queue."""

    def abort(self) -> None:  # noqa: B027
        """Ends what would outlive the daemon. Called from another thread."""
