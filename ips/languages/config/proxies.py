"""The `proxies` section."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from ips.languages.config import values
from ips.languages.config.actions import read_command
from ips.languages.config.node import Keys, Node, read_keys, unknown
from ips.model.config import (
    BanFileSettings,
    CloudflareSettings,
    CommandSettings,
    ProxySettings,
)
from ips.model.jail import ALL_JAILS
from ips.model.notation import PLACEHOLDER, is_webhook_url

MAX_FILES = 16

_RELOAD_TIMEOUT_S = 60


def _with_needed(node: Node, keys: Keys, *needed: str) -> dict[str, Any]:
    given = read_keys(node, keys)
    for key in needed:
        if key not in given:
            raise node.error(f'needs "{key}"')
    return given


def _tls(node: Node) -> tuple[Path, Path]:
    names = "cert_file", "key_file"
    given = _with_needed(node, dict.fromkeys(names, values.path), *names)
    return given["cert_file"], given["key_file"]


def _reload(node: Node) -> CommandSettings:
    arguments = read_command(node)
    if any(map(PLACEHOLDER.search, arguments)):
        raise node.error("it runs once for many bans, so it takes no placeholder")
    return CommandSettings(
        name="reload", arguments=arguments, timeout=_RELOAD_TIMEOUT_S, origin=node.origin
    )


_FILE_KEYS: Keys = {
    "path": values.path,
    "format": ("form", values.choice("nginx", "haproxy", "plain")),
    "reload": _reload,
    "every": values.duration_within(1, 3600, "a duration from 1s to 1h"),
}


def _files(node: Node) -> tuple[BanFileSettings, ...]:
    files = tuple(
        BanFileSettings(**_with_needed(item, _FILE_KEYS, "path"), origin=item.origin)
        for item in node.items()
    )
    if len({file.path for file in files}) < len(files) or len(files) > MAX_FILES:
        raise node.error(f"takes up to {MAX_FILES} files, each with a path of its own")
    return files


def _api(node: Node) -> str:
    if not (is_webhook_url(url := node.text("a URL").strip()) and url.startswith("https://")):
        raise node.error("expected an https:// URL")
    return url.rstrip("/")


_CLOUDFLARE_KEYS: Keys = {
    "account": lambda node: values.matching(node, "[0-9a-f]{32}", "an ID of 32 hex digits"),
    "token_file": values.path,
    "list": (
        "list_name",
        lambda node: values.matching(node, "[a-z0-9_]{1,50}", 'up to 50 of a to z, digits and "_"'),
    ),
    "max_items": values.integer(1, 500_000),
    "api": _api,
    "ca_file": values.path,
}


def _cloudflare(node: Node) -> CloudflareSettings:
    return CloudflareSettings(**_with_needed(node, _CLOUDFLARE_KEYS, "token_file"))


def read_proxies(node: Node, jail_names: Collection[str]) -> ProxySettings | None:
    def jails(listed: Node) -> tuple[str, ...]:
        names = tuple(word.text() for word in values.words(listed))
        if not names:
            raise listed.error('needs a jail, or "all"')
        for name in names if names != ALL_JAILS else ():
            if name not in (*jail_names, "manual"):
                raise listed.error(unknown("jail", name, jail_names))
        return names

    if node.content is None or values.switch(node) is False:
        return None
    keys: Keys = {
        "listen": values.listening_endpoint,
        "key_file": values.path,
        "tls": _tls,
        "jails": jails,
        "files": _files,
        "cloudflare": _cloudflare,
    }
    given = read_keys(node, keys)
    for key, needed in ("listen", "key_file"), ("key_file", "listen"), ("tls", "listen"):
        if key in given and needed not in given:
            raise node.error(f'"{key}" needs "{needed}"')
    if not any(given.get(way) for way in ("listen", "files", "cloudflare")):
        raise node.error('needs "listen", "files" or "cloudflare"')
    return ProxySettings(**given)
