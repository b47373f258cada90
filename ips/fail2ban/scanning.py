"""The jails that `ips scan --fail2ban` runs."""

from collections.abc import Sequence
from pathlib import Path

from ips.fail2ban.files import check_folder
from ips.fail2ban.filters import FilterFile, build_filter
from ips.fail2ban.notes import Notes
from ips.fail2ban.text import Text
from ips.jails.model import Jail


def jail_of_filter(folder: Path, named: str, notes: Notes) -> Jail:
    """With the limits that Fail2Ban ships, which are ours too."""
    written = Text.of(named, "--filter")
    file = FilterFile(folder, written)
    definition = file.definition({}, reads_journal=False)
    log_filter = build_filter(definition.get, definition.undefined, notes)
    if not log_filter.rules:
        raise written.error("; ".join([f"{named} has no failregex", *notes]))
    return Jail(named, log_filter)


def jails_to_scan(
    folder: Path, filters: Sequence[str], names: Sequence[str]
) -> tuple[list[Jail], Notes]:
    check_folder(folder)
    notes = Notes()
    jails = [jail_of_filter(folder, named, notes) for named in dict.fromkeys(filters)]
    return jails, notes
