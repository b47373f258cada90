"""How names and templates are written, for the config's reader and for those who use them."""

import re

NAME, MAX_NAME_LENGTH = r"[A-Za-z0-9_][A-Za-z0-9_.-]*", 63  # of a jail, an action, a ring
FLEET_HOST_NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}"  # one token of a NATS subject
QUALIFIED_NAME = r"(?:[A-Za-z0-9][A-Za-z0-9-]*\.)+[A-Za-z][A-Za-z0-9-]*"
PLACEHOLDER = re.compile(r"(?<![$%])\{([a-z_]+)\}")  # `${name}` and `%{name}` are the program's


def is_webhook_url(text: str) -> bool:
    from urllib.parse import urlsplit

    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        return False
    return bool(usable and re.fullmatch(r"[!-~]+", text))
