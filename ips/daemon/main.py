"""The daemon's process: it gets its orders, confines itself, and only then starts its work."""

import asyncio
import logging
import os
import signal
from contextlib import suppress

from ips.base.errors import ConfigError, IpsError, describe
from ips.base.log import logging_to_stderr
from ips.daemon.loop import Loop
from ips.host.sandbox import Account, Reach, confine
from ips.protocol.channel import RootGone
from ips.protocol.lifecycle import MAX_FAILURE_CHARACTERS, Begin, Failed, Orders
from ips.protocol.requests import Root
from ips.protocol.status import Sandbox

log = logging.getLogger("ips.daemon")


def run(root: Root) -> int:
    """Returns the exit status."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # it is for `ips run`, and `pkill` sends to both
    try:
        orders = root.ask(Begin())
        sandbox = _confine(orders)
        with logging_to_stderr() as daemon_log:
            for gap in sandbox.gaps:
                log.warning("the daemon's sandbox has a gap: %s", gap)
            asyncio.run(Loop(root, orders, sandbox, daemon_log).run())
    except (IpsError, OSError) as error:
        with suppress(RootGone):
            message = describe(error)[:MAX_FAILURE_CHARACTERS]
            root.ask(Failed(message, isinstance(error, ConfigError)))
        return 1
    return 0


def _confine(orders: Orders) -> Sandbox:
    folder, ports = orders.situation.config.locations.state_dir, orders.situation.tcp_ports
    state = (folder,) if os.path.isdir(folder) else ()  # a broken disk must not stop the bans
    reach = Reach(read=state, write=() if orders.dry_run else state, tcp_ports=ports)
    got = confine(reach, Account(*orders.account))
    walls = got.seccomp, got.landlock_abi
    return Sandbox(os.getpid(), got.user, got.uid, *walls, sorted(ports), list(got.gaps))
