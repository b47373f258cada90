"""What the firewall needs to know of an interface."""

import difflib
import fcntl
import socket
import struct
from dataclasses import dataclass

from ips.errors import ConfigError

_SIOCGIFHWADDR = 0x8927
_IFREQ = struct.Struct("16sH22x")


@dataclass(frozen=True)
class Interface:
    name: str
    index: int
    hardware_type: int  # ARPHRD_*


def find_interface(name: str) -> Interface:
    try:
        index = socket.if_nametoindex(name)
        name = socket.if_indextoname(index)  # it may have been an alternative one
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as any_socket:
            reply = fcntl.ioctl(any_socket, _SIOCGIFHWADDR, _IFREQ.pack(name.encode(), 0))
    except (OSError, ValueError):
        present = [each for _, each in socket.if_nameindex()]
        likely = difflib.get_close_matches(name, present, n=8, cutoff=0)
        raise ConfigError(
            f'unknown interface "{name}" (this host has {", ".join(sorted(likely))}'
            f"{', ...' if len(present) > len(likely) else ''})"
        ) from None
    return Interface(name, index, _IFREQ.unpack(reply)[1])
