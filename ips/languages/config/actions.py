"""The `actions` section."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ips.languages.config import values
from ips.languages.config.node import Keys, Node, read_keys, the_one_of, unknown
from ips.model.config import (
    ActionSettings,
    CommandSettings,
    MailSettings,
    NotifySettings,
    WebhookSettings,
)
from ips.model.facts import ARGUMENT_FACTS, BODY_FACTS, NUMBER_FACTS, fill, url_fault
from ips.model.notation import PLACEHOLDER, QUALIFIED_NAME, is_webhook_url

MAX_ACTIONS = 64

_MAIL_PORTS = {"none": 25, "starttls": 587, "tls": 465}
_HEADER_NAME = r"[A-Za-z0-9_-]+"
_MAILBOX = r"[\w.!#$%&'*+/=?^`{|}~-]+(@[A-Za-z0-9.-]+)?"


def _url(node: Node) -> str:
    if not is_webhook_url(text := node.text("a URL").strip()):
        raise node.error("expected an http:// or https:// URL, in ASCII and with no spaces")
    if fault := url_fault(text):
        raise node.error(fault)
    return text


def _url_file(node: Node) -> Path:
    if "://" in node.text("a file's path"):
        raise node.error("the URL is a secret: put it in a file, and name that file here")
    return values.path(node)


def _template(node: Node, facts: Sequence[str] = BODY_FACTS) -> str:
    text = node.text('text (a placeholder needs quotes: "{address}")')
    for name in PLACEHOLDER.findall(text):
        if name not in facts:
            raise node.error(unknown("placeholder", name, facts))
    return text


def _argument(node: Node) -> str:
    if "\0" in (text := _template(node, ARGUMENT_FACTS)):
        raise node.error("a program cannot be given a NUL")
    return text


def read_command(node: Node) -> tuple[str, ...]:
    if not node.items() or (isinstance(node.content, str) and " " in node.content):
        raise node.unexpected('a list such as [/usr/bin/logger, "{address}"] (no shell is run)')
    program, *arguments = node.items()
    name = values.line_of_text(program)
    if PLACEHOLDER.search(name):
        raise program.error("the program's own name cannot hold a placeholder")
    return (str(values.path(program)) if "/" in name else name, *map(_argument, arguments))


def _environment(node: Node) -> dict[str, str]:
    for name, value in node.entries().items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise value.error("not a variable's name")
    return {name: _argument(value) for name, value in node.entries().items()}


def _headers(node: Node) -> dict[str, str]:
    for name, value in node.entries().items():
        if not re.fullmatch(_HEADER_NAME, name):
            raise value.error("not a header's name")
        if not re.fullmatch(r"[ -~]*", value.text()):
            raise value.error("a header is one line of ASCII")
    return {name: value.text() for name, value in node.entries().items()}


def _mailbox(node: Node) -> str:
    return values.matching(node, f"(?a){_MAILBOX}", "a mail address such as ops@example.org")


def _host_name(node: Node) -> str:
    return values.matching(node, QUALIFIED_NAME, "a qualified name such as web1.example.org")


def _recipients(node: Node) -> tuple[str, ...]:
    if not (recipients := tuple(map(_mailbox, values.words(node)))):
        raise node.error("needs a recipient")
    return recipients


def _events(node: Node) -> frozenset[str]:
    if not (events := frozenset(map(values.choice("ban", "unban"), values.words(node)))):
        raise node.error("needs ban, unban or both")
    return events


def _skipped(node: Node) -> frozenset[str]:
    return frozenset(map(values.choice("networks", "manual"), values.words(node)))


_SHARED_KEYS: Keys = {
    "on": ("events", _events),
    "timeout": values.duration_within(0, 86400, "at most 1d"),
    "queue": values.integer(1, 100_000),
}
_NETWORK_KEYS: Keys = {
    "retries": values.integer(0, 20),
    "backoff": values.duration,
    "ca_file": values.path,
}
_COMMAND_KEYS: Keys = {"command": ("arguments", read_command), "environment": _environment}
_WEBHOOK_KEYS: Keys = {
    "webhook": ("url", _url),
    "webhook_file": ("url", values.path),
    "headers": _headers,
    "method": lambda node: values.choice("post", "put", "patch", "delete", "get")(node).upper(),
    "body": _template,
    "format": ("body_format", values.choice("json", "form", "text")),
    "skip": _skipped,
    "token_file": values.path,
    "token_header": lambda node: values.matching(node, _HEADER_NAME, "a header's name"),
    "lines": ("sends_lines", values.boolean),
    **_NETWORK_KEYS,
}
_NOTIFY_KEYS: Keys = {
    "notify": ("url_file", _url_file),
    "digest": values.duration,
    "lines": ("sends_lines", values.boolean),
    **_NETWORK_KEYS,
}
_MAIL_KEYS: Keys = {
    "mail": ("recipients", _recipients),
    "from": ("sender", _mailbox),
    "server": lambda node: node,  # its port depends on `security`
    "security": values.choice(*_MAIL_PORTS),
    "user": values.line_of_text,
    "password_file": values.path,
    "digest": values.duration,
    "lines": ("sends_lines", values.boolean),
    "helo": _host_name,
    "report": values.choice("daily", "weekly"),
    **_NETWORK_KEYS,
}


def read_actions(node: Node) -> dict[str, ActionSettings]:
    entries = node.entries("action")
    if len(entries) > MAX_ACTIONS:
        raise node.error(f"more than {MAX_ACTIONS} actions")
    return {name: _action(values.name(entry, name), entry) for name, entry in entries.items()}


def _action(name: str, node: Node) -> ActionSettings:
    kind = the_one_of(node, ("command", "webhook", "webhook_file", "mail", "notify"))
    keys = {"command": _COMMAND_KEYS, "mail": _MAIL_KEYS, "notify": _NOTIFY_KEYS}.get(
        kind, _WEBHOOK_KEYS
    )
    given = {"name": name, "origin": node.origin, **read_keys(node, {**keys, **_SHARED_KEYS})}
    if kind == "mail":
        return _mail(node, given)
    if kind == "notify":
        return NotifySettings(**given)
    return CommandSettings(**given) if kind == "command" else _webhook(node, given)


def _webhook(node: Node, given: dict[str, Any]) -> WebhookSettings:
    webhook = WebhookSettings(**given)
    if webhook.token_header and not webhook.token_file:
        raise node.error('"token_header" needs "token_file"')
    if webhook.body is None:
        if "body_format" in given:
            raise node.error('"format" needs "body"')
        return webhook
    body = node.entries()["body"]
    if webhook.method == "GET":
        raise body.error("a GET has no body: put the facts in the URL")
    if "lines" in PLACEHOLDER.findall(webhook.body) and not webhook.sends_lines:
        raise body.error('{lines} sends log text off this host, so it needs "lines: true"')
    if webhook.body_format == "json":
        # An "x" is valid only inside a string, where no fact can break out.
        samples = {name: 1 if name in NUMBER_FACTS else "x" for name in BODY_FACTS}
        try:
            json.loads(fill(webhook.body, samples, "json"))
        except (ValueError, RecursionError):
            raise body.error(
                'not JSON: put facts that are text in quotes, or set "format"'
            ) from None
    return webhook


def _mail(node: Node, given: dict[str, Any]) -> MailSettings:
    if ("user" in given) != ("password_file" in given):
        raise node.error('"user" and "password_file" go together')
    if "report" in given:
        given.setdefault("events", frozenset())
    server = given.get("server", node._replace(content="localhost"))
    if "security" not in given:
        port = values.endpoint(server, _MAIL_PORTS["none"]).port
        usual = {port: security for security, port in _MAIL_PORTS.items()}.get(port, "none")
        given["security"] = "starttls" if usual == "none" and "user" in given else usual
    given["server"] = values.endpoint(server, _MAIL_PORTS[given["security"]])
    return MailSettings(**given)
