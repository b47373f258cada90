"""The ring as a destination for `logging`."""

import logging
import os
from contextlib import suppress

from fipsring.writer import Writer


class RingHandler(logging.Handler):
    """Writes each formatted record as one text record.

    The ring may appear later: until then, `handleError` hears of each record, and the program runs
    on. Pass a `Writer` instead to have a missing ring raise at once.
    """

    def __init__(
        self, ring: str | os.PathLike[str] | Writer, level: int | str = logging.NOTSET
    ) -> None:
        super().__init__(level)
        self._ring = ring
        self._writer: Writer | None = None
        # Now if it can be, since a server may give up its privileges before it logs.
        with suppress(OSError):
            self._open()

    def _open(self) -> Writer:
        if isinstance(self._ring, Writer):
            return self._ring
        if self._writer is None:
            self._writer = Writer(self._ring, share_lanes=True)
        return self._writer

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._open().write(self.format(record))
        except Exception:
            self.handleError(record)

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()
        super().close()
