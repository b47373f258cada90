import json
import socket
import ssl
import threading
from contextlib import suppress

import pytest

from ips.languages.config import load_config
from ips.model.config import Config
from ips.outputs.actions.dispatcher import Dispatcher
from ips.outputs.actions.notice import Notice
from ips.outputs.catalog import for_daemon
from ips.outputs.grants import Grants, check_programs
from ips.protocol.requests import Table
from tests.lab import wait_until


class Actions(Dispatcher):
    def __init__(self, folder):
        self.configs, self.allowlist = [Config()], []
        self.grants = Grants(lambda: self.configs, lambda: self.allowlist)
        self.root = Table(self.grants.rows())
        super().__init__(self.root)
        self.path = folder / "ips.yaml"

    def load(self, actions, **rest):
        rest.setdefault("jails", {"shop": {"failregex": "<HOST>"}})
        self.path.write_text(json.dumps({"actions": actions, **rest}))
        config = load_config(self.path)
        check_programs(config)
        self.configs = [self.configs[0], config]
        self.prepare(for_daemon(config))
        self.grants.retire(self.configs[0])
        self.configs = [config]
        self.configure(for_daemon(config))

    def send(self, count=1, kind="ban", jail="shop", lines=(), expires=1_700_000_600):
        def build(index):
            address = f"203.0.113.{index % 256}"
            return Notice(kind, address, jail, 1_700_000_000, expires, 3, tuple(lines))

        self.publish(kind, jail, count, build)

    def settled(self, name="a"):
        wait_until(lambda: self.stats()[name].queued == 0, lambda: str(self.stats()))
        return self.stats()[name]

    def outcome(self, action, **notice):
        """Of one notice, through one action."""
        self.load({"a": action})
        self.send(**notice)
        return self.settled()


@pytest.fixture
def actions(tmp_path):
    actions = Actions(tmp_path)
    yield actions
    actions.close()
    actions.grants.close()


@pytest.fixture(scope="session")
def certificate(pem):
    """For 127.0.0.1: its file, and a server's context."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem["cert_file"], pem["key_file"])
    return pem["cert_file"], context


@pytest.fixture
def dripping_port():
    """Of a server that answers its first client a byte at a time, and never ends the line."""
    stop = threading.Event()

    def drip():
        with suppress(OSError), listener.accept()[0] as connection:
            while not stop.wait(0.02):
                connection.send(b"2")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        yield listener.getsockname()[1]
        stop.set()


@pytest.fixture
def refusing_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
