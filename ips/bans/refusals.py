"""Tells the operator of bans that were decided and are not in force."""

import logging
import os

from ips.engine.bans import TableStats

logger = logging.getLogger("ips.bans")

WARNING_NS = 600 * 10**9  # how long a refusal stays among the warnings
LOG_INTERVAL_NS = 60 * 10**9
NEARLY_FULL = 0.9


class Refusals:
    def __init__(self) -> None:
        self._latest: dict[str, tuple[str, int]] = {}  # by cause: the text, and when it changed
        self._logged: dict[str, tuple[str, int]] = {}

    def check(self, stats: TableStats, now_ns: int) -> list[str]:
        """Logs what is new, at most once a minute, and returns the warnings that stand."""
        texts = {}
        if stats.no_room:
            texts["room"] = (
                f"the ban table was full ({stats.capacity:,} bans) and refused "
                f"{stats.no_room:,}: raise max_bans and restart"
            )
        if stats.write_errors:
            texts["write"] = (
                f"{stats.write_errors:,} writes to the firewall failed, the last with "
                f'"{os.strerror(stats.last_write_errno)}": run `ips doctor`'
            )
        for cause, text in texts.items():
            if self._latest.get(cause, ("", 0))[0] != text:
                self._latest[cause] = (text, now_ns)
            logged_text, logged_ns = self._logged.get(cause, ("", now_ns - LOG_INTERVAL_NS))
            if text != logged_text and now_ns - logged_ns >= LOG_INTERVAL_NS:
                self._logged[cause] = (text, now_ns)
                logger.warning(text)
        warnings = [text for text, at_ns in self._latest.values() if now_ns - at_ns < WARNING_NS]
        if not warnings and stats.banned >= NEARLY_FULL * stats.capacity:
            warnings.append(
                f"the ban table holds {stats.banned:,} of {stats.capacity:,} bans: raise max_bans"
            )
        return warnings
