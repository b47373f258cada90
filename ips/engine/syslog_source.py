"""A bound datagram socket as a source."""

import socket

from ips.engine._native import lib
from ips.engine.source import Source, opened


class SyslogSource(Source):
    def __init__(self, name: str, bound: socket.socket) -> None:
        super().__init__(name, opened(lib.ips_syslog_source_new(bound.fileno())))
