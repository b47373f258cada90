"""Only `ips run` and `ips scan` start this, and name the socket that its orders come on."""

import socket
import sys

from ips.dispatcher.keeper import keep

keep(socket.socket(fileno=int(sys.argv[1])))
