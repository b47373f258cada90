"""Keeps one IP list at Cloudflare in step with the bans.

Each step is the difference between the bans and the list as it was last read. After any failure
the list is read again, so it does not matter how much of a change was made. Items that do not have
our comment are somebody else's, and stay.
"""

import heapq
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from ips.base.addresses import format_network, parse_network
from ips.model.config import CloudflareSettings
from ips.outputs.errors import DeliveryError
from ips.outputs.proxies.cloudflare_api import MAX_BATCH, ListApi, Rates
from ips.outputs.proxies.mirror import Mirror, Refusals
from ips.outputs.secrets import ReadFile

log = logging.getLogger(__name__)

COMMENT = "fips-ips"

_WIDEST = {4: 8, 6: 12}  # the prefixes that a list takes
_STEP_S = 0.5
_REVIEW_S = 600  # somebody may have edited the list
_LONGEST_PAUSE_S = 300


def _accepted(client: str) -> Iterator[str]:
    _, slash, prefix = client.partition("/")
    if slash and int(prefix) < (widest := _WIDEST[6 if ":" in client else 4]):
        yield from map(str, parse_network(client).subnets(new_prefix=widest))
    else:
        yield client


class CloudflareList:
    def __init__(self, read: ReadFile) -> None:
        self.problem = self.shortfall = ""
        self._read = read
        self._closed = threading.Event()
        self._rates = Rates(self._closed)
        self._api: ListApi | None = None
        self._own: dict[str, str | None] = {}  # each item's id, which only a reading tells
        self._others: set[str] = set()
        self._review_s = 0.0
        self._in_step_with: Refusals | None = None

    def new_api(self, settings: CloudflareSettings) -> ListApi:
        """Raises ConfigError. It sends nothing."""
        return ListApi(settings, self._read, self._rates)

    def start(self, mirror: Mirror) -> None:
        threading.Thread(target=self._run, args=[mirror], name="cloudflare", daemon=True).start()

    def use(self, api: ListApi | None) -> None:
        self._api, self.problem, self.shortfall = api, "", ""

    def close(self) -> None:
        self._closed.set()

    def _run(self, mirror: Mirror) -> None:
        failures, resume_s, last_api = 0, 0.0, None
        while not self._closed.wait(_STEP_S):
            if (api := self._api) is not last_api:
                failures, resume_s, self._review_s, last_api = 0, 0, 0, api
            if not api or time.monotonic() < resume_s:
                continue
            try:
                self._step(api, mirror.listing())
                failures, self.problem = 0, ""
            except Exception as error:
                if not isinstance(error, DeliveryError):
                    log.exception("Cloudflare's list was not updated")
                failures, self._review_s = failures + 1, 0
                asked_s = error.retry_after if isinstance(error, DeliveryError) else 0
                pause_s = max(min(asked_s, 3600), min(2 ** (failures - 1), _LONGEST_PAUSE_S))
                resume_s = time.monotonic() + pause_s
                if api is self._api:
                    self.problem = (
                        f'Cloudflare\'s list "{api.settings.list_name}" is behind: {error}'
                    )

    def _step(self, api: ListApi, refusals: Refusals) -> None:
        if time.monotonic() >= self._review_s:
            self._review(api)
        if refusals is self._in_step_with:
            return
        wanted = self._fitting(api.settings, refusals)
        ended = list(self._own.keys() - wanted)[:MAX_BATCH]
        if not all(self._own[client] for client in ended):
            self._review(api)
        if ids := [known for client in ended if (known := self._own.pop(client, None))]:
            api.remove(ids)  # first, to make room
        room = max(0, api.settings.max_items - len(self._own) - len(self._others))
        if added := list(wanted - self._own.keys() - self._others)[: min(room, MAX_BATCH)]:
            api.add(added, COMMENT)
            self._own |= dict.fromkeys(added)
        self._in_step_with = None if ended or added else refusals

    def _review(self, api: ListApi) -> None:
        self._own, self._others, self._in_step_with = {}, set(), None
        for item in api.items():
            with suppress(ValueError):
                client = format_network(parse_network(item.ip))
                if item.comment == COMMENT:
                    self._own[client] = item.id
                else:
                    self._others.add(client)
        self._review_s = time.monotonic() + _REVIEW_S

    def _fitting(self, settings: CloudflareSettings, refusals: Refusals) -> set[str]:
        ends = {
            part: refusal.expires_ns
            for client, refusal in refusals.items()
            for part in _accepted(client)
            if part not in self._others
        }
        room = max(0, settings.max_items - len(self._others))
        if len(ends) <= room:
            self.shortfall = ""
            return set(ends)
        self.shortfall = (
            f'Cloudflare\'s list "{settings.list_name}" is full, so it has only the {room:,} bans '
            'that end last. Raise "max_items" if your plan allows more'
        )
        return set(heapq.nlargest(room, ends, key=ends.__getitem__))
