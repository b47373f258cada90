"""The `service` of a jail: how it is recognised on a host."""

import re

from ips.languages.config import values
from ips.languages.config.node import Keys, Node, read_keys, the_one_of
from ips.languages.config.sources import read_container, read_image
from ips.model.service import Need, Service
from ips.model.source import ContainerSpec


def _image(node: Node) -> ContainerSpec:
    if not isinstance(node.content, dict):
        return ContainerSpec(image=read_image(node))
    return read_container(node)


def _pattern(node: Node) -> str:
    try:
        return re.compile(node.text()).pattern
    except re.error as error:
        raise node.error(f"not a pattern: {error}") from None


def _need(node: Node) -> Need:
    keys: Keys = {
        "advice": values.prose,
        "file": lambda it: str(values.path(it)),
        "unless": _pattern,
    }
    given = read_keys(node, keys)
    the_one_of(node, ("advice",))
    if ("file" in given) != ("unless" in given):
        raise node.error('"file" and "unless" go together')
    return Need(**given)


_KEYS: Keys = {
    "processes": values.list_of(values.line_of_text),
    "units": values.list_of(values.line_of_text),
    "images": values.list_of(_image),
    "needs": values.list_of(_need),
    "behind_proxy": values.prose,
    "propose": values.boolean,
}


def read_service(node: Node) -> Service:
    return Service(**read_keys(node, _KEYS))
