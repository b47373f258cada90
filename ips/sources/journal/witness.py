"""Who wrote a line in a file such as auth.log: the service, or a local user with `logger`?

The file does not say. The journal does, for all that passed through it.
"""

from collections.abc import Callable, Iterable

from ips.base.clock import boot_id
from ips.base.errors import IpsError
from ips.engine.journal_source import has_journal_entry
from ips.protocol.requests import Root
from ips.protocol.sources import OpenJournalHistory, SyslogReachesJournal
from ips.sources.journal.matches import Group


class JournalWitness:
    def __init__(self, root: Root, source: str) -> None:
        self._root, self._source = root, source

    def sees_syslog(self) -> bool:
        return self._root.ask(SyslogReachesJournal(self._source))

    def has_service(self) -> bool:
        return self.sees_syslog() and self._has_entry(lambda groups: groups)

    def is_from_service(self, message: bytes) -> bool:
        return self._has_entry(lambda groups: [(*group, _term(message)) for group in groups])

    def is_from_user(self, message: bytes) -> bool:
        from_any, from_root = [(_term(message),)], [("_UID=0", _term(message))]
        return self._has_entry(lambda _: from_any) and not self._has_entry(lambda _: from_root)

    def _has_entry(self, wanted: Callable[[tuple[Group, ...]], Iterable[Group]]) -> bool:
        """In this boot. `wanted` makes the groups to look for from the service's."""
        try:
            journal = self._root.ask(OpenJournalHistory(self._source))
        except IpsError:  # the file has gone
            return False
        this_boot = f"_BOOT_ID={boot_id().replace('-', '')}"
        groups = [(*group, this_boot) for group in wanted(journal.groups)]
        return bool(groups) and has_journal_entry([it.fileno() for it in journal.files], groups)


def _term(message: bytes) -> str:
    return "MESSAGE=" + message.partition(b"\0")[0].decode(errors="surrogateescape")
