"""What every kind of source has in common, as workers see it."""

import os
from dataclasses import dataclass

from ips.engine._native import ffi, lib
from ips.engine.convert import CData, owned

_LOSS_REASONS = {
    number: name.removeprefix("IPS_LOSS_").lower()
    for number, name in sorted(ffi.typeof("enum ips_loss").elements.items())
    if number != lib.IPS_LOSS_REASONS
}


@dataclass(frozen=True)
class SourceStats:
    lines: int
    lost: dict[str, int]  # by reason
    backlog_bytes: int


class Source:
    """Owns a `struct ips_source`. An engine keeps a reference for as long as it pulls from it."""

    def __init__(self, name: str, pointer: CData, needs: object = None) -> None:
        self.name = name  # as in `status` and the metrics: `ring:shop`, `file:/var/log/auth.log`
        self.shown_as = frozenset([name])  # more, if several globs reach its files
        self.handle = owned(pointer, lib.ips_source_free, needs)

    def stats(self) -> SourceStats:
        stats = ffi.new("struct ips_source_stats *")
        lib.ips_source_read_stats(self.handle, stats)
        lost = {reason: stats.lost[number] for number, reason in _LOSS_REASONS.items()}
        return SourceStats(stats.lines, lost, stats.backlog_bytes)


def opened(pointer: CData) -> CData:
    """What a C constructor returned, or the OSError that it left in errno."""
    if pointer == ffi.NULL:
        raise OSError(ffi.errno, os.strerror(ffi.errno))
    return pointer
