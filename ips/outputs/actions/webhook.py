"""Sends each notice as one HTTP request: our JSON, or a body of the operator's own."""

import base64
import hashlib
import json
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from ips.model.config import Config, WebhookSettings
from ips.model.facts import NUMBER_FACTS, fill
from ips.outputs.actions.chat_text import inert
from ips.outputs.actions.delivery import Delivery
from ips.outputs.actions.exchange import Request, exchange
from ips.outputs.actions.notice import Notice
from ips.outputs.actions.settings import webhook_url
from ips.outputs.actions.transcript import url_secrets
from ips.outputs.secrets import ReadFile, header_token
from ips.outputs.tls import tls_context

PAYLOAD_VERSION = 1
MAX_LINES_BYTES = 900  # in a body of one's own: AbuseIPDB takes 1,024, and Discord 2,000

_BY_HAND = Config().defaults.name
_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "text": "text/plain; charset=utf-8",
}


class Webhook(Delivery):
    def __init__(self, settings: WebhookSettings, read: ReadFile) -> None:
        self.retries, self.backoff = settings.retries, settings.backoff
        self._settings = settings
        self._url = webhook_url(settings, read)
        url = urlsplit(self._url)
        self._tls = tls_context(read, settings.ca_file) if url.scheme == "https" else None
        content_type = _CONTENT_TYPES[settings.body_format]
        self._headers = {"Content-Type": content_type, "User-Agent": "fips-ips"}
        if settings.body is not None:  # or some services answer a fault with a web page
            self._headers["Accept"] = "application/json, */*"
        self.secrets = [*url_secrets(self._url), *settings.headers.values()]
        if url.username:
            pair = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode())
            self._headers["Authorization"] = f"Basic {pair.decode()}"
            self.secrets += [pair.decode()]
        if settings.token_file:
            token = header_token(read, settings.token_file)
            if settings.token_header:
                self._headers[settings.token_header.title()] = token
            else:
                self._headers["Authorization"] = f"Bearer {token}"
            self.secrets += [token]
        self._headers |= {name.title(): value.strip() for name, value in settings.headers.items()}

    def deliver(self, notices: Sequence[Notice], omitted: int) -> None:
        [notice], settings = notices, self._settings
        if "networks" in settings.skip and "/" in notice.address:
            return
        if "manual" in settings.skip and notice.jail == _BY_HAND:
            return
        answer = exchange(self._request(notice), self._tls, settings.timeout, self.transcript)
        if fault := answer.fault():
            raise fault

    def _request(self, notice: Notice) -> Request:
        settings, facts = self._settings, notice.facts()
        facts["id"] = hashlib.sha256(f"{facts} {notice.since}".encode()).hexdigest()[:32]
        facts["text"] = f"{facts['host']}: {notice.summary()}"
        lines = notice.safe_lines() if settings.sends_lines else []
        # A template may lead to a chat. Only its numbers can be null, since text is in quotes.
        own = {name: each if name in NUMBER_FACTS else each or "" for name, each in facts.items()}
        own["operator"] = inert(notice.place.operator or "")
        joined = "\n".join(map(inert, lines)).encode()
        own["lines"] = joined[:MAX_LINES_BYTES].decode(errors="ignore")
        if settings.body is not None:
            body = fill(settings.body, own, settings.body_format)
        elif settings.method == "GET":
            body = ""
        else:
            body = json.dumps({"version": PAYLOAD_VERSION, **facts, "lines": lines})
        return Request(settings.method, fill(self._url, own, "form"), self._headers, body.encode())
