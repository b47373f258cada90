"""Sums up notices in one message, which Apprise words for the service that its URL names.

Apprise sends with `requests`, which has no deadline for a whole exchange, follows redirects and
reads answers of any size. So its requests go out through our own client.
"""

import asyncio
import logging
import socket
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import apprise
import requests

from ips.base.errors import ConfigError
from ips.base.units import format_duration
from ips.model.config import NotifySettings
from ips.outputs.actions.chat_text import inert
from ips.outputs.actions.delivery import Delivery
from ips.outputs.actions.exchange import Answer, Request, exchange
from ips.outputs.actions.notice import Notice, counts_by_kind
from ips.outputs.actions.settings import notify_ports
from ips.outputs.actions.transcript import url_secrets
from ips.outputs.deadline import within
from ips.outputs.errors import DeliveryError
from ips.outputs.secrets import ReadFile, secret
from ips.outputs.tls import tls_context

MAX_LISTED = 10
MAX_CHARACTERS = 1900  # or the service's own limit, if that is lower
_LINE_CHARACTERS = 200

_send: ContextVar[Callable[[Request], Answer]] = ContextVar("send")  # of the attempt under way


class _OwnClient(requests.adapters.BaseAdapter):
    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        body = request.body.encode() if isinstance(request.body, str) else request.body
        assert body is None or isinstance(body, bytes)  # only attachments are streams
        headers = {
            name: value.decode() if isinstance(value, bytes) else value
            for name, value in request.headers.items()
            if name.lower() not in ("accept-encoding", "connection")
        }
        answer = _send.get()(Request(str(request.method), str(request.url), headers, body or b""))
        response = requests.Response()
        response.status_code, response.request = answer.status, request
        for name, value in answer.headers.items():
            if not name.startswith(("location", "x-rate")):  # it would follow, or sleep for long
                response.headers[name] = value
        response._content = bytes(answer.body)
        return response


# Apprise takes no session of ours, and nothing else in the product uses `requests`.
requests.Session.get_adapter = lambda self, url: _OwnClient()  # type: ignore[method-assign]
logging.getLogger("apprise").setLevel(logging.CRITICAL + 1)  # its messages quote the URL


class Notify(Delivery):
    def __init__(self, settings: NotifySettings, read: ReadFile) -> None:
        self.gather = settings.digest
        self.retries, self.backoff = settings.retries, settings.backoff
        self._settings = settings
        self._tls = tls_context(read, settings.ca_file)
        url = secret(read, settings.url_file).strip()
        # With no images, a message makes no reader's client fetch anything.
        asset = apprise.AppriseAsset(app_id="fips-ips", image_url_mask="", image_url_logo="")
        try:
            service = apprise.Apprise.instantiate(url, asset)
        except NotADirectoryError:  # the sandbox imports such code from a zip file in memory
            raise ConfigError(
                "Apprise cannot list its services, since only root may read this installation: "
                f"run chmod -R a+rX {sys.prefix}"
            ) from None
        except Exception:  # each service has a parser of its own, and its error may quote the URL
            service = None
        if service is None:
            raise ConfigError(f"{settings.url_file} must hold a URL that Apprise knows")
        if not hasattr(sys.modules[type(service).__module__], "requests"):
            raise ConfigError(
                f"{service.service_name} is not reached by HTTP: use a mail or command action"
            )
        if service.port and service.port not in notify_ports(url):
            raise ConfigError(f"{settings.url_file}: write the port {service.port} after the host")
        self._service, self.secrets = service, url_secrets(url)

    def deliver(self, notices: Sequence[Notice], omitted: int) -> None:
        room = min(MAX_CHARACTERS, self._service.body_maxlen)
        text = _message(notices, omitted, self._settings.sends_lines, room)
        within(self._settings.timeout, asyncio.to_thread(self._attempt, text))

    def _attempt(self, text: str) -> None:
        """On a thread that the deadline leaves behind, and that can send nothing after it."""
        timeout, faults = self._settings.timeout, list[DeliveryError]()
        deadline = time.monotonic() + timeout

        def send(request: Request) -> Answer:
            try:
                if (left := deadline - time.monotonic()) <= 0:
                    raise DeliveryError(f"no answer in {format_duration(timeout)}", True)
                answer = exchange(request, self._tls, left, self.transcript, reads_body=True)
                if (fault := answer.fault()) and fault.transient:
                    raise fault  # or Apprise would wait and retry, beside our own retries
            except DeliveryError as error:
                faults.append(error)
                raise
            faults.extend(filter(None, [fault]))
            return answer

        _send.set(send)
        name = self._service.service_name
        try:
            if self._service.notify(body=text, body_format=apprise.NotifyFormat.TEXT):
                return
        except Exception as error:  # its text may quote the URL
            if not faults:
                raise DeliveryError(f"Apprise failed for {name}: {type(error).__name__}") from None
        raise faults[-1] if faults else DeliveryError(f"{name} did not take the message")


def _message(notices: Sequence[Notice], omitted: int, with_lines: bool, room: int) -> str:
    entries = ["\n".join(_entry(notice, with_lines)) for notice in notices[:MAX_LISTED]]
    host, total = socket.gethostname(), len(notices) + omitted
    if total == 1:
        return f"{host}: {entries[0]}"[:room]
    counts = counts_by_kind(notices)
    jails = Counter(notice.jail for notice in notices).most_common(5)
    head = f"{host}: {', '.join(counts)} ({', '.join(f'{jail} {n}' for jail, n in jails)})"
    if omitted:
        head += f", and {omitted} events that did not fit the queue"
    while True:
        rest = [f"and {total - len(entries)} more"] if total > len(entries) else []
        if len(text := "\n".join((head, *entries, *rest))) <= room or not entries:
            return text[:room]
        entries.pop()


def _entry(notice: Notice, with_lines: bool) -> Iterator[str]:
    yield notice.summary() + inert(notice.whereabouts())
    if with_lines:
        yield from (f"│ {inert(line[:_LINE_CHARACTERS])}" for line in notice.safe_lines()[-3:])
