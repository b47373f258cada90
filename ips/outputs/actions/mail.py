"""Sends notices as one plain-text digest. No log text stands in a header."""

import logging
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

import aiosmtplib

from ips.base.errors import ConfigError
from ips.base.terminal import printable
from ips.model.config import MailSettings
from ips.outputs.actions.delivery import Delivery
from ips.outputs.actions.mail_name import address_literal, qualified_name
from ips.outputs.actions.notice import Notice, counts_by_kind
from ips.outputs.deadline import network_fault, within
from ips.outputs.errors import DeliveryError
from ips.outputs.secrets import ReadFile, secret
from ips.outputs.tls import tls_context

NOTICES_WITH_LINES = 100  # keeps a flood's digest within what servers accept

log = logging.getLogger(__name__)


class Mail(Delivery):
    def __init__(self, settings: MailSettings, read: ReadFile) -> None:
        self.gather = settings.digest
        self.retries, self.backoff = settings.retries, settings.backoff
        self._settings = settings
        self._tls = None if settings.security == "none" else tls_context(read, settings.ca_file)
        self._password = secret(read, settings.password_file) if settings.password_file else ""
        self.secrets = [self._password]
        if not f"{settings.user}{self._password}".isascii():
            raise ConfigError("the SMTP user and password must be ASCII")

    def deliver(self, notices: Sequence[Notice], omitted: int) -> None:
        self.send(_digest(notices, omitted, self._settings.sends_lines))

    def send(self, message: EmailMessage) -> None:
        """One attempt. The message needs only its subject and content."""
        settings, refused = self._settings, list[dict[str, aiosmtplib.SMTPResponse]]()
        try:
            within(settings.timeout, self._send(message, refused.append))
        except aiosmtplib.SMTPRecipientsRefused as error:
            raise _refusal(*min((each.code, each.message) for each in error.recipients)) from None
        except (aiosmtplib.SMTPException, OSError, DeliveryError) as error:
            if not refused:  # or else it is sent, and a retry would send it twice
                raise self._fault(error) from None
        for recipient, answer in refused[0].items():
            reason = printable(str(_refusal(answer.code, answer.message)))
            log.warning('action "%s": not sent to %s: %s', settings.name, recipient, reason)

    def _fault(self, error: Exception) -> DeliveryError:
        if isinstance(error, DeliveryError):
            return error
        if isinstance(error, aiosmtplib.SMTPResponseException):
            return _refusal(error.code, error.message)
        if isinstance(error, OSError):
            return network_fault(error, f"{self._settings.server}: ")
        return DeliveryError(f"{self._settings.server}: {error}")  # it lacks STARTTLS or AUTH

    async def _send(
        self,
        message: EmailMessage,
        on_sent: Callable[[dict[str, aiosmtplib.SMTPResponse]], None],
    ) -> None:
        """`on_sent` gets the answer for each recipient that was refused."""
        settings = self._settings
        smtp = aiosmtplib.SMTP(
            hostname=settings.server.host,
            port=settings.server.port,
            local_hostname="localhost",  # for now: given no name, it would ask DNS for one
            use_tls=settings.security == "tls",
            start_tls=False,
            tls_context=self._tls,
            timeout=None,
        )
        with closing(smtp):
            await smtp.connect()
            own_address = smtp.get_transport_info("sockname")[0]
            name = settings.helo or qualified_name() or address_literal(own_address)
            smtp.local_hostname, sender = name, settings.sender or f"ips@{name}"
            for header, value in {
                "From": sender,
                "To": ", ".join(settings.recipients),
                "Date": formatdate(localtime=True),
                "Auto-Submitted": "auto-generated",
                "Message-ID": make_msgid(domain=name),
            }.items():
                del message[header]  # an earlier attempt has set it
                message[header] = value
            if self.transcript:
                self.transcript.sent(f"SMTP {settings.server}\n{message}")
            if settings.security == "starttls":
                await smtp.starttls()
            if settings.user:
                await smtp.login(settings.user, self._password)
            sending = smtp.send_message(message, sender=sender, recipients=settings.recipients)
            refused, answer = await sending
            on_sent(refused)
            if self.transcript:
                self.transcript.received(
                    "\n".join((answer, *(f"{to}: {why}" for to, why in refused.items())))
                )
            await smtp.quit()


def _refusal(code: int, answer: str) -> DeliveryError:
    return DeliveryError(f"SMTP {code} {printable(answer[:200])}", transient=code < 500)


def _digest(notices: Sequence[Notice], omitted: int, with_lines: bool) -> EmailMessage:
    host = socket.gethostname()
    counts = counts_by_kind(notices)
    if omitted:
        counts.append(f"{omitted} more not listed")
    message = EmailMessage()
    message["Subject"] = f"[ips] {host}: {', '.join(counts)}"
    message.set_content("\n".join(_body(notices, omitted, with_lines)), cte="quoted-printable")
    return message


def _body(notices: Sequence[Notice], omitted: int, with_lines: bool) -> Iterator[str]:
    for number, notice in enumerate(notices):
        since = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(notice.since))
        when = f"{'from' if notice.kind == 'ban' else 'banned at'} {since}"
        yield f"{notice.summary()}{notice.whereabouts()}, {when}"
        if with_lines and number < NOTICES_WITH_LINES:
            yield from (f"    {line}" for line in notice.safe_lines())
    if omitted:
        yield f"\n{omitted} more did not fit the queue. `ips list` shows every active ban."
