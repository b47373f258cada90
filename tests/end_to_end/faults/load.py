"""A service under attack, which keeps the truth about whom the daemon should ban."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from ipaddress import IPv4Address

import fipsring
from tests import rings
from tests.end_to_end.daemon import failure, shop_jail

LOG = "/var/log/shop.log"
RING = "/run/ips/rings/shop"
MAXRETRY = shop_jail()["maxretry"]
# Counts die with the daemon. With this many, one side of a kill still has enough.
OFFENCES = 2 * MAXRETRY - 1
MAX_ROUNDS = 12_000


def jail_on_ring_and_log(lab, **settings):
    lab.path(LOG).touch()
    return shop_jail(sources=[{"ring": "shop"}, {"file": LOG}], **settings)


def addresses(first, count):
    return [str(IPv4Address(first) + number) for number in range(count)]


def log_failures(lab, *clients, times=MAXRETRY, stamped=False):
    """Returns the number of lines."""
    envelope = f"{datetime.now().astimezone().isoformat()} web shop[1]: " if stamped else ""
    lines = [f"{envelope}{failure(client)}\n" for client in clients for _ in range(times)]
    with lab.path(LOG).open("a") as log:
        log.write("".join(lines))
    return len(lines)


def wait_until_read(daemon):
    def is_read():
        return not any(source["backlog_bytes"] for source in daemon.status()["sources"].values())

    daemon.wait_until(is_read, "every record to be read")


def ring_totals(lab):
    """Records written, read and lost, as the ring itself has them."""
    ring = rings.summary(lab.path(RING))
    lost = sum(ring.lost.values())
    entered = sum(lane.written for lane in ring.lanes)
    return entered + lost, sum(lane.read for lane in ring.lanes), lost


class Background:
    """Runs `_run` while entered, and raises on leaving what that raised."""

    def __enter__(self):
        self._stop = threading.Event()
        thread = ThreadPoolExecutor(1)
        self._outcome = thread.submit(self._run)
        thread.shutdown(wait=False)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._outcome.result()


class Load(Background):
    """While entered, each round gives the ring and the log an offender and an innocent."""

    def __init__(self, lab, pause_s=0.002):
        self.offenders = set()
        self.innocents = set()  # one failure short of a ban
        self.ring_records = self.log_lines = 0
        self._lab, self._pause_s = lab, pause_s
        self._clients = (str(IPv4Address("10.64.0.0") + number) for number in itertools.count())

    def _run(self):
        with fipsring.Writer(self._lab.path(RING)) as ring:
            for number in range(MAX_ROUNDS):
                if self._stop.is_set():
                    return
                for group, times in (self.innocents, MAXRETRY - 1), (self.offenders, OFFENCES):
                    in_ring, in_log = next(self._clients), next(self._clients)
                    accepted = [ring.write(failure(in_ring)) for _ in range(times)]
                    self.ring_records += times
                    self.log_lines += log_failures(
                        self._lab, in_log, times=times, stamped=number % 2
                    )
                    group.update([in_log, in_ring] if all(accepted) else [in_log])
                time.sleep(self._pause_s)
