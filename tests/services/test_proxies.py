"""The recipes of docs/proxies.md, behind a second proxy that plays the CDN."""

import http.client
import re
import signal
from pathlib import Path

import pytest
import yaml

from tests.end_to_end.daemon import Daemon
from tests.lab import wait_until
from tests.lab.services import Nginx

MANUAL = (Path(__file__).parents[2] / "docs/proxies.md").read_text()
KEY = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"
GUESSER, INNOCENT = "203.0.113.50", "203.0.113.60"
WRONG_LOGIN = {"Authorization": "Basic bm9ib2R5Ondyb25n"}

NGINX = "nginx", "-e", "stderr", "-g", "daemon off;", "-c", "/etc/nginx/site.main"
# The heading, the peer, its command, and the signal that its unit sends for a reload.
RECIPES = {
    "nginx": ("nginx", None, NGINX, None),
    "nginx-file": ("nginx with a file", None, NGINX, "HUP"),
    "haproxy": ("HAProxy", "haproxy", ("haproxy", "-W", "-f", "/etc/haproxy/haproxy.cfg"), "USR2"),
    "caddy": ("Caddy", "caddy", ("caddy", "run", "--config", "/etc/caddy/Caddyfile"), None),
    "caddy-2.11": (
        "Caddy",
        "caddy-2.11",
        ("/usr/local/caddy-2.11/bin/caddy", "run", "--config", "/etc/caddy/Caddyfile"),
        None,
    ),
    "traefik": ("Traefik", "traefik", ("/usr/local/traefik/bin/traefik",), None),
}


def files_under(heading):
    section = re.search(rf"(?ms)^#+ {heading}\n(.*?)(?=^##)", MANUAL)[1]
    return dict(re.findall(r"(?ms)^```\w+\n# ([^\n]+)\n(.*?)^```", section))


class Site:
    def __init__(self, lab, recipe, jails=None):
        heading, _, command, reload_signal = RECIPES[recipe]
        self.client, self.cdn, self.server = map(lab.add_host, ("client", "cdn", "server"))
        lab.connect(self.client, self.cdn)
        lab.connect(self.server, self.cdn)
        for address in GUESSER, INNOCENT:
            self.client.add_address(address)
        forwarding = "proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;"
        Nginx(
            self.cdn,
            error_log="stderr",
            access_log="off",
            http="large_client_header_buffers 4 256k;",
            server=f"location ~ ^/ {{ proxy_pass http://{self.server.ipv4}; {forwarding} }}",
        )
        (real_client,) = files_under("The log must name the client").values()
        Nginx(self.server, server=real_client, port=8080)

        files = files_under("Proxies and CDNs") | files_under(heading)
        self.settings = yaml.safe_load(files.pop("/etc/ips/ips.yaml"))
        self.settings["jails"] = jails or {"nginx-http-auth": {"use": "nginx-http-auth"}}
        for path, text in files.items():
            lab.write(path, text.replace("KEY", KEY))
        lab.write("/etc/ips/proxy.key", f"{KEY}\n", 0o600)
        lab.write(
            "/etc/nginx/site.main",
            "user www-data; events {} "
            "http { access_log /var/log/nginx/site.log; include conf.d/site.conf; }",
        )
        script = (
            f"#!/bin/sh\n[ ! -e /run/site.pid ] || kill -{reload_signal} $(cat /run/site.pid)\n"
        )
        lab.write("/usr/local/sbin/systemctl", script, 0o755)
        self.daemon = Daemon(self.server)
        self.daemon.configure(**self.settings)
        self.daemon.start()
        for file in self.settings["proxies"].get("files", ()):
            self.daemon.wait_until(lab.path(file["path"]).exists)
        if recipe == "traefik":
            with lab.path("/etc/traefik/traefik.yml").open("a") as file:
                file.write("global: {checkNewVersion: false}\n")
        home = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), "/var/lib/site")
        self.proxy = self.server.spawn(*command, env=home)
        self.proxy.wait_until(lambda: self.get(INNOCENT) == 200)
        if recipe == "haproxy":
            self.proxy.wait_until(self._haproxy_heeds_reloads)
        lab.write("/run/site.pid", str(self.proxy.pid))

    def _haproxy_heeds_reloads(self):
        """Its worker already serves while its master runs itself anew, and ignores the signal."""
        process = Path(f"/proc/{self.proxy.pid}")
        if b"HAPROXY_MWORKER_WAIT_ONLY" not in (process / "environ").read_bytes():
            return False
        caught = re.search(r"SigCgt:\s*(\w+)", (process / "status").read_text())[1]
        return int(caught, 16) >> signal.SIGUSR2 - 1 & 1

    def workers(self):
        return len(
            Path(f"/proc/{self.proxy.pid}/task/{self.proxy.pid}/children").read_text().split()
        )

    def get(self, source, path="/", headers=None, body=None):
        connection = http.client.HTTPConnection(self.cdn.ipv4, 80, 10, (source, 0))
        try:
            self.client.call(connection.connect)
            connection.request("POST" if body else "GET", path, body, headers or {})
            return connection.getresponse().status
        finally:
            connection.close()


def forged(address):
    return {"X-Forwarded-For": address, "X-Real-IP": address}


@pytest.mark.parametrize(
    "recipe",
    [
        pytest.param(name, marks=pytest.mark.peers(*filter(None, [peer])))
        for name, (_, peer, _, _) in RECIPES.items()
    ],
)
def test_a_recipe_refuses_the_guesser_alone_and_outlives_the_daemon(lab, recipe):
    site = Site(lab, recipe)
    daemon = site.daemon

    def guesser_gets(status):
        assert site.get(INNOCENT) == 200
        return site.get(GUESSER) == status

    assert guesser_gets(200)
    for _ in range(5):
        assert site.get(GUESSER, "/private", WRONG_LOGIN | forged(INNOCENT)) == 401
    daemon.wait_until(lambda: site.get(INNOCENT) == 200 and daemon.banned())
    wait_until(lambda: guesser_gets(403), "the refusal", seconds=2)
    assert daemon.banned() == {GUESSER}
    wait_until(lambda: site.workers() <= 1, "the end of the worker from before the reload")

    for address in INNOCENT, f"{INNOCENT}, 198.51.100.9", "127.0.0.1", "nonsense":
        assert site.get(GUESSER, "/", forged(address)) == 403
    assert site.get(GUESSER, "/", {"Connection": "X-Api-Key, X-Forwarded-For"}) == 403
    assert site.get(GUESSER, "/", {"X-Forwarded-For": "1" * 100_000}) >= 400
    # A proxy that refuses may hang up while the CDN is still sending, which that reports as 502.
    assert site.get(GUESSER, "/", body=b"x" * 100_000) in (403, 502)
    assert site.get(INNOCENT, "/", forged(GUESSER) | {"X-Api-Key": "the service's own"}) == 200
    assert site.get(INNOCENT, "/private", body=b"x" * 100_000) == 401  # the service's answer
    assert daemon.status()["firewall"]["packets_dropped"] == 0
    assert daemon.status()["warnings"] == []

    daemon.signal_both(signal.SIGSTOP)
    assert site.get(INNOCENT) == 200
    daemon.kill()
    assert [site.get(INNOCENT) for _ in range(5)] == [200] * 5
    assert site.get(INNOCENT, "/private", body=b"x" * 100_000) == 401

    daemon.start()
    wait_until(lambda: guesser_gets(403), "the refusal after a restart")
    daemon.ips("unban", GUESSER)
    wait_until(lambda: guesser_gets(200), "the end of the ban")


def test_the_warning_of_a_useless_ban_goes_once_the_proxy_refuses_and_logs_it(lab):
    every_request = {
        "failregex": [r'^<HOST> [^"]*"GET /secret '],
        "sources": [{"file": "/var/log/nginx/site.log"}],
        "maxretry": 3,
        "ports": "tcp/8080",  # no web port, so its bans do not go to the proxy at first
    }
    site = Site(lab, "nginx", {"probes": every_request})

    def probe_and_warn():
        site.get(GUESSER, "/secret")
        return any("does not stop it" in each for each in site.daemon.status()["warnings"])

    site.daemon.wait_until(probe_and_warn, "the warning")
    site.settings["proxies"]["jails"] = ["probes"]
    site.daemon.configure(**site.settings)
    site.daemon.ips("reload")
    assert site.get(GUESSER, "/secret") == 403
    site.daemon.wait_until(lambda: not probe_and_warn(), "the end of the warning", seconds=75)
