"""A jail's GPU, from its dispatcher's start to its end. Only a jail that asks for one loads this.

A thread of its own does the waiting, so that packets are inspected on the CPU meanwhile.
"""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from ips.base.errors import IpsError
from ips.base.terminal import printable
from ips.engine.packets.offload import Offload, Policy
from ips.engine.packets.ruleset import Ruleset
from ips.protocol.codec import Malformed
from ips.protocol.descriptor import Descriptor
from ips.protocol.dispatcher import Failed, Ready, receive, send
from ips.protocol.status import Gpu

_START_PATIENCE_S = 60  # the driver compiles the search
_WATCH_S = 1


def policy_for(mode: str, *, is_live: bool) -> Policy:
    """A file loses nothing while its worker waits."""
    policy = Policy(always=mode == "always")
    return policy if is_live else replace(policy, patience_s=policy.hung_s)


class JailGpu:
    """Any thread may read `offload`, `status` and `problem`."""

    def __init__(self, rules: Ruleset, policy: Policy, connect: Callable[[], Descriptor]) -> None:
        """`connect` gives the socket of a new dispatcher."""
        self.rules, self.policy = rules, policy
        self.offload: Offload | None = None  # while the workers should use it
        self.status = Gpu()
        self.problem: str | None = None
        self._link: socket.socket | None = None
        self._has_started, self._is_closed = threading.Event(), False
        self._thread = threading.Thread(target=self._run, args=[connect], name="gpu", daemon=True)
        self._thread.start()

    def serves(self, rules: Ruleset, policy: Policy) -> bool:
        """Now, or once it has started."""
        is_alive = self.status.state in ("starting", "ready")
        return is_alive and (self.rules, self.policy) == (rules, policy)

    def await_start(self) -> None:
        """Returns when the device is ready, or will not be used."""
        self._has_started.wait()

    def close(self) -> None:
        """A fault that the workers have only just met still becomes the `problem`."""
        if (offload := self.offload) and offload.fault():
            self._thread.join(3 * _WATCH_S)
        self._is_closed = True
        self._hang_up()

    def _hang_up(self) -> None:
        """Closing would not do: another process may have inherited the socket."""
        if self._link:
            with suppress(OSError):
                self._link.shutdown(socket.SHUT_RDWR)

    def _run(self, connect: Callable[[], Descriptor]) -> None:
        try:
            self._link = link = socket.socket(fileno=connect().detach())
            if not self._is_closed and (offload := self._start(link)):
                self.offload = offload
                self._has_started.set()
                self._watch(link, offload)
        except (IpsError, OSError, Malformed, MemoryError) as error:
            if not self._is_closed:
                self._fail(getattr(error, "strerror", None) or str(error) or "out of memory")
        finally:
            self.offload = None
            self._hang_up()
            self._has_started.set()

    def _start(self, link: socket.socket) -> Offload | None:
        offload = Offload(self.rules, self.policy)
        if not offload.literals:
            raise IpsError("no rule has a `content` to search for")
        with suppress(ConnectionError):  # it has ended already, and has left its reason
            send(link, offload.orders())
        if not (ready := _hear(link, _START_PATIENCE_S)):
            raise IpsError(f"its driver has not started within {_START_PATIENCE_S} s")
        self.status = Gpu("starting", printable(ready.device))
        speed = None if self.policy.always else round(offload.trial(), 2)
        _check(link, offload)
        state = "ready" if speed is None or speed > 1 else "slower"
        self.status = structs.replace(self.status, state=state, speed=speed)
        return offload if state == "ready" else None

    def _watch(self, link: socket.socket, offload: Offload) -> None:
        while not self._is_closed:
            _hear(link, _WATCH_S)
            _check(link, offload)

    def _fail(self, reason: str) -> None:
        device = self.status.device
        what = f'the GPU "{device}" has failed' if device else "no GPU is in use"
        self.problem = f"{what}, so the CPU searches: {printable(reason)}"
        self.status = structs.replace(self.status, state="failed")

    def summary(self) -> str:
        device, speed = self.status.device, self.status.speed
        trial = f" ({speed:.2f} times as fast as Hyperscan in a trial)" if speed else ""
        return {
            "starting": "the GPU was still starting; `--gpu always` waits for it",
            "ready": f'the GPU "{device}" is in use{trial}',
            "slower": f'the GPU "{device}" is not used, since it is slower than the CPU{trial}',
            "failed": self.problem or "",
        }[self.status.state]


def _hear(link: socket.socket, patience_s: float) -> Ready | None:
    link.settimeout(patience_s)
    try:
        news: Ready | Failed = receive(link, Ready | Failed)
    except TimeoutError:
        return None
    except ConnectionResetError:  # it has left its orders unread, and its reason comes next
        return _hear(link, patience_s)
    except EOFError:
        raise IpsError("its dispatcher has ended") from None
    if isinstance(news, Failed):
        raise IpsError(news.reason)
    return news


def _check(link: socket.socket, offload: Offload) -> None:
    if fault := offload.fault():
        _hear(link, _WATCH_S)  # a dispatcher that has ended tells why
        raise IpsError(fault)
