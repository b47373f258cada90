import http.client
import json
import socket
from contextlib import closing

import pytest

from ips.bans.service import BanService
from ips.bans.storage import NoStorage
from ips.base.addresses import parse_network
from ips.languages.config import load_config
from ips.model.protection import Protection
from ips.outputs.catalog import for_daemon
from ips.outputs.grants import Grants, check_programs
from ips.outputs.proxies.service import Proxies
from ips.privileged.proxies import ProxiesPart
from ips.protocol.lifecycle import Situation
from ips.protocol.proxies import OpenProxyPort, SetBanFiles
from ips.protocol.requests import Table

JAILS = {
    "shop": {"failregex": "<HOST>", "ports": "tcp/443"},
    "blog": {"failregex": "<HOST>", "ports": "tcp/1-21, tcp/23-65535"},
    "mail": {"failregex": "<HOST>", "ports": "tcp/25"},
    "watch": {"failregex": "<HOST>", "ports": "none"},
}


class Host:
    """The output, a ban table and root's part, in one process."""

    def __init__(self, folder):
        self.folder, self.output, self.bans = folder, None, None
        (folder / "state").mkdir()
        (folder / "keys").write_text("\ufeff# the site\r\nsesame\r\n\r\n  second \r\n")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.listening = {"listen": self.port, "key_file": "keys"}

    def load(self, proxies):
        settings = {"state_dir": "state", "proxies": proxies, "jails": JAILS}
        (self.folder / "ips.yaml").write_text(json.dumps(settings))
        self.config = load_config(self.folder / "ips.yaml")
        check_programs(self.config)
        return Situation(self.config, None, (), (), frozenset())

    def start(self, **proxies):
        """A second start keeps the bans, as the store would."""
        self.close()
        self.part = ProxiesPart(self.load(proxies))
        rows = (
            OpenProxyPort.granted_by(self.part.open_port),
            SetBanFiles.granted_by(self.part.set_files),
        )
        self.root = Table([*rows, *Grants(lambda: [self.config], tuple).rows()])
        if not self.bans:
            self.bans = BanService(self.config, None, NoStorage)
            self.bans.start([])
        self.output, config = Proxies(self.root), for_daemon(self.config)
        self.output.prepare(config)
        self.output.attach(config, self.bans)
        self.output.start(config, None)
        return self

    def reload(self, **proxies):
        situation = self.load(proxies or False)
        self.output.prepare(for_daemon(self.config))
        with self.part.changing_to(situation):
            pass
        self.part.follow(situation)
        self.output.configure(for_daemon(self.config))

    def close(self):
        if self.output:
            self.output.stop()
            self.part.close()

    def ban(self, *clients, jail="shop", seconds=600):
        self.bans.ban([parse_network(each) for each in clients], seconds, jail, force=True)

    def unban(self, client, jail=None):
        self.bans.unban(parse_network(client), jail)

    def allow(self, *clients, tells_daemon=True):
        networks = [parse_network(each) for each in clients]
        allowlist = tuple(Protection(each, "") for each in networks)
        self.part.follow(Situation(self.config, None, allowlist, (), frozenset()))
        if tells_daemon:
            self.bans.set_allowlist(networks)

    def ask(self, path, headers=None, key="sesame", method="GET", body=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)) as connection:
            connection.request(method, path, body, {"X-Api-Key": key} | (headers or {}))
            answer = connection.getresponse()
            return answer.status, answer.read()

    def check(self, client):
        return self.ask("/check", {"X-Real-IP": client})[0]

    def stream(self, query="", key="sesame"):
        """The clients that are new, and those that are deleted."""
        answer = json.loads(self.ask(f"/v1/decisions/stream?{query}", key=key)[1])
        return tuple({each["value"] for each in answer[part]} for part in ("new", "deleted"))


@pytest.fixture
def host(tmp_path):
    host = Host(tmp_path)
    yield host
    host.close()
    if host.bans:
        host.bans.close()
