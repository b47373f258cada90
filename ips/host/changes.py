"""Hears from the kernel that links, addresses or routes have changed."""

import errno
import socket

# From <linux/rtnetlink.h>
_RTMGRP_LINK = 0x1
_RTMGRP_IPV4_IFADDR = 0x10
_RTMGRP_IPV4_ROUTE = 0x40
_RTMGRP_IPV6_IFADDR = 0x100
_RTMGRP_IPV6_ROUTE = 0x400

_MESSAGES_PER_DRAIN = 1000


class TopologyChanges:
    """Readable after a change. Messages are not decoded: reading everything afresh is right even
    when the socket has overflowed."""

    def __init__(self) -> None:
        kind = socket.SOCK_RAW | socket.SOCK_NONBLOCK
        self._socket = socket.socket(socket.AF_NETLINK, kind, socket.NETLINK_ROUTE)
        addresses = _RTMGRP_IPV4_IFADDR | _RTMGRP_IPV6_IFADDR
        routes = _RTMGRP_IPV4_ROUTE | _RTMGRP_IPV6_ROUTE
        self._socket.bind((0, _RTMGRP_LINK | addresses | routes))

    def fileno(self) -> int:
        return self._socket.fileno()

    def drain(self) -> None:
        for _ in range(_MESSAGES_PER_DRAIN):
            try:
                self._socket.recv(1)
            except BlockingIOError:
                return
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise

    def close(self) -> None:
        self._socket.close()
