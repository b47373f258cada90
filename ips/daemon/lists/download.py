"""A list by URL. No error shows the URL, which may hold a key."""

import re
import ssl
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from ips.base.errors import ConfigError, IpsError
from ips.engine.firewall.ranges import Ranges
from ips.firewall.lists.bounds import port_of
from ips.firewall.lists.files import ListOpener
from ips.firewall.lists.text import MAX_JSON_BYTES, Listed, parse_list
from ips.languages.config.lists import objection_to
from ips.model.lists import Download, Role
from ips.outputs import http
from ips.outputs.deadline import network_fault, within
from ips.outputs.errors import DeliveryError
from ips.outputs.secrets import MAX_FILE_BYTES
from ips.outputs.tls import tls_context

MAX_BYTES = MAX_JSON_BYTES
TIME_LIMIT_S = 60
_MAX_REDIRECTS = 3
_REDIRECTS = 301, 302, 303, 307, 308
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_HEADERS = {"User-Agent": "fips-ips", "Accept-Encoding": "identity"}
# A page that turns us away often quotes our address, and would pass for a list of one.
_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")


class _Page(NamedTuple):
    content: bytes
    marks: list[str]  # the values of `_CONDITIONS`, for the next request


def download(source: Download, role: Role, last: Listed, room: int, opener: ListOpener) -> Listed:
    """All of its URLs, or IpsError."""
    get = partial(_get, tls=tls_context(partial(_read, opener), source.ca_file))
    pages = [get(url, last.memo.get(str(at), ())) for at, url in enumerate(source.urls)]
    if not any(pages):
        return replace(last, renewed_unix_s=time.time())
    parts, entries, memo = [], 0, {}
    for at, (url, page) in enumerate(zip(source.urls, pages, strict=True)):
        page = page or get(url, ())  # the copy does not tell which of its ranges came from here
        if not page or _MARKUP.match(page.content):
            raise IpsError("the answer is a web page, and no list")
        ranges, count = parse_list("the answer", page.content, role, room - entries)
        if not count:
            raise IpsError("the answer lists no address")
        parts.append(ranges)
        entries, memo[str(at)] = entries + count, page.marks
    return Listed(Ranges.union(parts), entries, time.time(), memo=memo)


def _read(opener: ListOpener, path: Path) -> bytes:
    try:
        with opener(path) as file:
            return file.read(MAX_FILE_BYTES)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


def _get(url: str, marks: Sequence[str], tls: ssl.SSLContext) -> _Page | None:
    """None if it has not changed."""
    try:
        return within(TIME_LIMIT_S, _exchange(url, marks, tls))
    except DeliveryError as error:
        raise IpsError(str(error)) from None
    except http.NotHttp:
        raise IpsError("the answer is cut short, or is not HTTP") from None
    except (http.HttpError, OSError) as error:
        raise IpsError(str(network_fault(error))) from None


async def _exchange(url: str, marks: Sequence[str], tls: ssl.SSLContext) -> _Page | None:
    conditions = {key: mark for key, mark in zip(_CONDITIONS.values(), marks, strict=False) if mark}
    for _ in range(_MAX_REDIRECTS + 1):
        async with http.request("GET", url, _HEADERS | conditions, b"", tls) as response:
            status, headers = response.status_code, response.headers
            if status in _REDIRECTS:
                url = _redirected(url, headers.get("Location", ""))
                continue
            if status == 304 and conditions:
                return None
            if status != 200:
                raise IpsError(f"HTTP {status}")
            content = bytearray()
            async for piece in response.aiter_raw():
                content += piece
                if len(content) > MAX_BYTES:
                    raise IpsError(f"the answer has over {MAX_BYTES >> 20} MiB")
            found = (headers.get(name, "") for name in _CONDITIONS)
            marks = [mark if re.fullmatch("[ -~]{1,200}", mark) else "" for mark in found]
            return _Page(bytes(content), marks)
    raise IpsError(f"over {_MAX_REDIRECTS} redirects")


def _redirected(url: str, location: str) -> str:
    target = urljoin(url, location)
    scheme = url.partition(":")[0].lower()
    if objection_to(target) or not target.startswith(f"{scheme}:"):
        raise IpsError("it redirects to a URL that is not safe, or has another scheme")
    if port_of(target) != port_of(url):
        raise IpsError("it redirects to another port: name that URL itself")
    return target
