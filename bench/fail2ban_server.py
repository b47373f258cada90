"""Debian's Fail2Ban server in a lab, as it is shipped: inotify, its database, and nftables."""

import json
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.offenders import MAXRETRY, numbered_clients
from tests.end_to_end.daemon import failure, shop_jail
from tests.lab import Host, Lab

LOG = "/var/log/fail2ban.log"
SHOP_LOG = "/var/log/shop.log"
_RATE_CLIENTS = 400


class Fail2Ban:
    """One jail, which closes one UDP port. It is ready when the constructor returns."""

    def __init__(self, host: Host, filter_name: str, log: str, port: int) -> None:
        self.host = host
        lab = host.lab
        # On the disk, where the benchmarks keep ours too.
        self._database = Path(lab.cleanup.enter_context(TemporaryDirectory()), "fail2ban.sqlite3")
        lab.write("/etc/fail2ban/fail2ban.local", f"[Definition]\ndbfile = {self._database}\n")
        lab.write(
            "/etc/fail2ban/jail.local",
            f"""
[sshd]
enabled = false

[bench]
enabled = true
filter = {filter_name}
logpath = {log}
backend = pyinotify
usedns = no
maxretry = {MAXRETRY}
bantime = 1h
action = nftables[name=bench, port={port}, protocol=udp, blocktype="counter drop"]
""",
        )
        lab.path("/run/fail2ban").mkdir(exist_ok=True)
        self.process = host.spawn("fail2ban-server", "-xf", "start")
        self.process.wait_until(lambda: "Jail 'bench' started" in lab.read(LOG), seconds=60)

    @classmethod
    def for_shop(cls, host: Host, port: int) -> "Fail2Ban":
        """With the pattern of `shop_jail()`, on SHOP_LOG."""
        pattern = shop_jail()["failregex"][0].replace("^", r"^\s*")  # it cuts the stamp out
        host.lab.write("/etc/fail2ban/filter.d/shop.conf", f"[Definition]\nfailregex = {pattern}\n")
        return cls(host, "shop", host.lab.write(SHOP_LOG, ""), port)

    def log_failures(self, clients: Iterable[str]) -> None:
        stamp = time.strftime("%Y-%m-%d %H:%M:%S")
        with self.host.lab.path(SHOP_LOG).open("a") as log:
            log.write("".join(f"{stamp} {failure(client)}\n" for client in clients))

    def in_kernel(self) -> tuple[set[str], int]:
        """The banned addresses, and how many packets were dropped."""
        banned, dropped = set(), 0
        for item in json.loads(self.host.run("nft", "-j", "list", "ruleset").stdout)["nftables"]:
            banned.update(item.get("set", {}).get("elem", ()))
            steps = item.get("rule", {}).get("expr", ())
            dropped += sum(step["counter"]["packets"] for step in steps if "counter" in step)
        return banned, dropped

    def logged(self, verb: str) -> int:
        """How often its log says `Found` or `Ban`. Asking the server would slow it down."""
        return int(self.host.lab.read(LOG).count(f"[bench] {verb} "))

    def stored(self) -> int:
        with closing(sqlite3.connect(self._database, timeout=30)) as database:
            return int(database.execute("SELECT count(*) FROM bans").fetchone()[0])


def bans_per_second() -> float:
    """From its first ban to its last, so that the time it takes to wake up does not count."""
    clients = list(numbered_clients(0, _RATE_CLIENTS))
    with Lab() as lab:
        server = Fail2Ban.for_shop(lab.add_host("server"), port=4000)
        server.log_failures(client for client in clients for _ in range(MAXRETRY))
        wait_until = server.process.wait_until
        # It logs a ban before it runs nft, and the first one also makes the table.
        wait_until(lambda: server.logged("Ban") > 1, "a ban")
        started, before = time.perf_counter(), server.logged("Ban")
        wait_until(lambda: server.logged("Ban") == len(clients), "every ban", seconds=120)
        seconds = time.perf_counter() - started
        wait_until(lambda: server.in_kernel()[0] == set(clients), "every ban in the kernel")
        wait_until(lambda: server.stored() == len(clients), "every ban in its database")
    return (len(clients) - before) / seconds
