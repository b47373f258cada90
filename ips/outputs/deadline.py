"""One attempt over the network: its deadline, and plain words for what went wrong."""

import asyncio
import os
import socket
import ssl
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ips.base.units import format_duration
from ips.outputs.errors import DeliveryError

Result = TypeVar("Result")


class _LookUps(ThreadPoolExecutor):
    """A name look-up cannot be cancelled. On a daemon thread, it holds up no deadline or exit."""

    def submit(self, work: Callable[..., Result], /, *args: Any, **keys: Any) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(work(*args, **keys))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, name="look-up", daemon=True).start()
        return future


def within(seconds: float, exchange: Coroutine[Any, Any, Result]) -> Result:
    """Limits the whole of it: a server that sends a byte at a time evades a socket's timeout."""
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(_LookUps())
        try:
            return runner.run(asyncio.wait_for(exchange, seconds))
        except TimeoutError:
            raise DeliveryError(f"no answer in {format_duration(seconds)}", True) from None


def network_fault(error: BaseException, prefix: str = "") -> DeliveryError:
    """Goes by the first cause, since the libraries wrap it in texts that say little."""
    while not isinstance(error, ssl.SSLCertVerificationError):
        if isinstance(error, BaseExceptionGroup):  # one for each address that was tried
            error = error.exceptions[0]
        elif not _has_errno(error) and (cause := error.__cause__ or error.__context__):
            error = cause
        else:
            return DeliveryError(prefix + _reason(error), transient=True)
    return DeliveryError(f"certificate refused: {error.verify_message}")


def _has_errno(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno is not None


def _reason(error: BaseException) -> str:
    if isinstance(error, ssl.SSLError | socket.gaierror):  # their numbers are not the system's
        return str(error.strerror)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return str(error) or "the connection was closed"
