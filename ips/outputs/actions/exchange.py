"""One HTTP request and its answer. Errors never show the URL, whose path is often the secret."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass

from ips.outputs import http
from ips.outputs.actions.transcript import Transcript
from ips.outputs.deadline import network_fault, within
from ips.outputs.errors import DeliveryError

MAX_ANSWER_BYTES = 2**20

_TRANSIENT_STATUSES = {408, 425, 429, *range(500, 600)}


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]  # by names in lower case
    body: bytearray

    def fault(self) -> DeliveryError | None:
        if 200 <= self.status < 300:
            return None
        hint = ": redirects are not followed" if 300 <= self.status < 400 else ""
        wait = self.headers.get("retry-after", "")
        return DeliveryError(
            f"HTTP {self.status}{hint}",
            self.status in _TRANSIENT_STATUSES,
            float(wait) if wait.isdecimal() else 0,
        )


def exchange(
    request: Request,
    tls: ssl.SSLContext | None,
    seconds: float,
    transcript: Transcript | None,
    reads_body: bool = False,
) -> Answer:
    """Once the status has come, the request has arrived: a body that breaks off is no fault."""
    answers: list[Answer] = []

    async def ask() -> None:
        sending = http.request(request.method, request.url, request.headers, request.body, tls)
        async with sending as response:
            answers.append(Answer(response.status_code, dict(response.headers), bytearray()))
            if reads_body or transcript:
                async for chunk in response.aiter_raw():
                    answers[0].body.extend(chunk)
                    if len(answers[0].body) > MAX_ANSWER_BYTES:
                        break

    if transcript:
        transcript.request(request.method, request.url, request.headers, request.body)
    try:
        within(seconds, ask())
    except (DeliveryError, http.HttpError, OSError) as error:
        if not answers:
            raise _fault(error) from None
    [answer] = answers
    if transcript:
        transcript.received(f"HTTP {answer.status}\n{answer.body.decode(errors='replace')}")
    return answer


def _fault(error: Exception) -> DeliveryError:
    if isinstance(error, http.NotHttp):
        return DeliveryError("the answer is not HTTP", transient=True)
    return error if isinstance(error, DeliveryError) else network_fault(error)
