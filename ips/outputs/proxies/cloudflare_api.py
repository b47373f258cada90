"""Cloudflare's Lists API, for one list. Each call blocks, and keeps to the documented rates."""

import threading
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from ips.base.terminal import printable
from ips.model.config import CloudflareSettings
from ips.outputs import http
from ips.outputs.deadline import network_fault, within
from ips.outputs.errors import DeliveryError
from ips.outputs.proxies.budget import Budget
from ips.outputs.secrets import ReadFile, header_token
from ips.outputs.tls import tls_context

Result = TypeVar("Result")

MAX_BATCH = 1000

_TIMEOUT_S = 30
_MAX_ANSWER_BYTES = 4 * 2**20
_PAGE_ITEMS = 500
_MAX_PAGES = 2000
_POLLS_S = 0.2, 0.5, 1, 1, 2, *[5] * 60


class Item(msgspec.Struct):
    id: str
    ip: str
    comment: str | None = None


class _Account(msgspec.Struct):
    id: str


class _List(msgspec.Struct):
    id: str
    name: str
    kind: str


class _Started(msgspec.Struct):
    operation_id: str


class _Operation(msgspec.Struct):
    status: str
    error: str | None = None


class _Error(msgspec.Struct):
    message: str = ""


class _Paging(msgspec.Struct):
    cursors: dict[str, str | None] | None = None


class _Answer(msgspec.Struct, Generic[Result]):
    result: Result
    result_info: _Paging | None = None


class _Outcome(msgspec.Struct):
    success: bool = False
    errors: list[_Error] | None = None


class Rates:
    """Cloudflare allows 1,200 requests in 5 minutes, which the account's other tools share, and
    30,000 writes and 1,000,000 changed items in 12 hours."""

    def __init__(self, closed: threading.Event) -> None:
        self._closed = closed
        self._requests, self._writes, self._items = Budget(200), Budget(30), Budget(4 * MAX_BATCH)

    def before_request(self, changed_items: int) -> None:
        waits_s = [self._requests.spend(1, 0.5)]
        if changed_items:
            waits_s += self._writes.spend(1, 2), self._items.spend(changed_items, 0.05)
        self.wait(max(waits_s))

    def wait(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise DeliveryError("the daemon is stopping")


class ListApi:
    """Its calls raise DeliveryError."""

    def __init__(self, settings: CloudflareSettings, read: ReadFile, rates: Rates) -> None:
        token = header_token(read, settings.token_file)
        self.settings, self._rates = settings, rates
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "User-Agent": "fips-ips",
        }
        self._tls = tls_context(read, settings.ca_file)
        self._lists_path = self._items_path = ""

    def items(self) -> Iterator[Item]:
        """It comes first: it finds the list, or makes it."""
        name = self.settings.list_name
        self._lists_path = f"/{quote(self._account(), safe='')}/rules/lists"
        lists = self._call("GET", self._lists_path, list[_List]).result
        if not (own := next((each for each in lists if each.name == name), None)):
            wanted = {"name": name, "kind": "ip", "description": "Banned by fips-ips"}
            own = self._call("POST", self._lists_path, _List, wanted).result
        if own.kind != "ip":
            raise DeliveryError("it is not a list of IP addresses")
        self._items_path = f"{self._lists_path}/{quote(own.id, safe='')}/items"
        query = {"per_page": str(_PAGE_ITEMS)}
        for _ in range(_MAX_PAGES):
            page = self._call("GET", f"{self._items_path}?{urlencode(query)}", list[Item])
            yield from page.result
            if not (after := page.result_info and (page.result_info.cursors or {}).get("after")):
                return
            query["cursor"] = after
        raise DeliveryError("its pages have no end")

    def add(self, clients: Sequence[str], comment: str) -> None:
        self._change("POST", [{"ip": each, "comment": comment} for each in clients], len(clients))

    def remove(self, ids: Sequence[str]) -> None:
        self._change("DELETE", {"items": [{"id": each} for each in ids]}, len(ids))

    def _account(self) -> str:
        if self.settings.account:
            return self.settings.account
        if len(accounts := self._call("GET", "", list[_Account]).result) != 1:
            raise DeliveryError(
                f'the token shows {len(accounts)} accounts: set "account" to its ID'
            )
        return accounts[0].id

    def _change(self, method: str, body: object, count: int) -> None:
        """An account may have one operation under way, so this waits for its end."""
        started = self._call(method, self._items_path, _Started, body, count).result
        path = f"{self._lists_path}/bulk_operations/{quote(started.operation_id, safe='')}"
        for pause_s in _POLLS_S:
            self._rates.wait(pause_s)
            operation = self._call("GET", path, _Operation).result
            if operation.status == "completed":
                return
            if operation.status == "failed":
                raise DeliveryError(f"a change failed: {printable(operation.error or '')[:200]}")
        raise DeliveryError("a change was still pending after five minutes")

    def _call(
        self, method: str, path: str, kind: type[Result], body: object = None, count: int = 0
    ) -> _Answer[Result]:
        self._rates.before_request(count)
        url = f"{self.settings.api}/accounts{path}"
        sent = b"" if body is None else msgspec.json.encode(body)
        try:
            status, retry_after_s, content = within(_TIMEOUT_S, self._exchange(method, url, sent))
        except (http.HttpError, OSError) as error:
            raise network_fault(error) from None
        try:
            outcome = msgspec.json.decode(content, type=_Outcome)
            if status == 200 and outcome.success:
                return msgspec.json.decode(content, type=_Answer[kind])  # type: ignore[valid-type]
            said = "; ".join(error.message for error in outcome.errors or ())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            said = "the answer is not the API's"
        raise DeliveryError(f"HTTP {status}: {printable(said)[:200]}", True, retry_after_s)

    async def _exchange(self, method: str, url: str, body: bytes) -> tuple[int, float, bytes]:
        async with http.request(method, url, self._headers, body, self._tls) as response:
            content = b""
            async for part in response.aiter_raw():
                if len(content := content + part) > _MAX_ANSWER_BYTES:
                    raise DeliveryError(f"an answer is over {_MAX_ANSWER_BYTES >> 20} MiB")
            retry_after = response.headers.get("Retry-After", "")
            return (
                response.status_code,
                float(retry_after) if retry_after.isdecimal() else 0,
                content,
            )
