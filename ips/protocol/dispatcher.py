"""What passes on the socket of a GPU's dispatcher: its orders, and then its news.

Batches go another way, which the orders name: see the engine's offload/slots.h.
"""

import socket
from typing import Annotated, Any

from msgspec import Meta, Struct

from ips.protocol.codec import decode, encode
from ips.protocol.descriptor import Descriptor

MAX_TEXT_CHARACTERS = 500
_MAX_MESSAGE_BYTES = 8192

_Size = Annotated[int, Meta(gt=0, le=1 << 24)]
_Text = Annotated[str, Meta(max_length=MAX_TEXT_CHARACTERS)]


class SlotLayout(Struct, frozen=True):
    """Of `struct ips_slot`, whose text comes first."""

    slot_bytes: _Size
    text_bytes: _Size
    cells_offset: _Size
    length_offset: _Size
    cell_bytes: _Size
    cell_words: _Size


class Orders(Struct, frozen=True):
    literals: Descriptor  # a list of bytes, as the codec encodes it. Their places are their numbers
    slots: Descriptor
    layout: SlotLayout
    batches: Descriptor  # a socket: each byte is a slot's number, and is sent back when it is done


class Ready(Struct, frozen=True):
    device: _Text


class Failed(Struct, frozen=True):
    reason: _Text


def send(link: socket.socket, message: Orders | Ready | Failed) -> None:
    body, descriptors = encode(message)
    socket.send_fds(link, [body], [each.fileno() for each in descriptors])


def send_failure(link: socket.socket, reason: str) -> None:
    send(link, Failed(reason[:MAX_TEXT_CHARACTERS]))


def receive(link: socket.socket, kind: Any) -> Any:
    """Raises EOFError, OSError or Malformed."""
    body, numbers, _, _ = socket.recv_fds(link, _MAX_MESSAGE_BYTES, 3)
    if not body:
        raise EOFError
    return decode(body, list(map(Descriptor, numbers)), kind)
