"""Adds countries and operators to notices, on the actions' own threads."""

import threading
import time
from dataclasses import replace
from functools import partial

from ips.base.addresses import parse_network
from ips.model.geo import GeoFiles
from ips.outputs.actions.notice import Notice
from ips.protocol.firewall import open_list_file
from ips.protocol.requests import Root

_RENEWAL_SECONDS = 3600  # so that an updated or mended database is read


class Places:
    def __init__(self, root: Root) -> None:
        self._root = root
        self._lock = threading.Lock()
        self.use(GeoFiles())

    def use(self, files: GeoFiles) -> None:
        with self._lock:
            self._files, self._renewal_s = files, 0.0
            self.warnings: list[str] = []

    def locate(self, notices: list[Notice]) -> list[Notice]:
        with self._lock:
            if not self._files.paths:
                return notices
            if time.monotonic() >= self._renewal_s:
                from ips.host.geo import GeoLookup

                self._lookup = GeoLookup(self._files, partial(open_list_file, self._root))
                self._renewal_s = time.monotonic() + _RENEWAL_SECONDS
            locate = self._lookup.locate
            located = [replace(each, place=locate(parse_network(each.address))) for each in notices]
            self.warnings = self._lookup.warnings()
            return located
