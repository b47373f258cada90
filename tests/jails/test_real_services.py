"""The jails against what Debian's daemons really print."""

from tests.jails.blame import blamed
from tests.lab import wait_until
from tests.lab.services import Named, Nginx, Sshd

ERROR_LOG = "/var/log/nginx/error.log"
ACCESS_LOG = "/var/log/nginx/access.log"


def lines_of(lab, path, text, times):
    """The log, once the daemon has written `text` that often."""
    wait_until(lambda: lab.read(path).count(text) >= times, f"{text!r} in {path}")
    return lab.read(path).split("\n")


def test_nginx_guesses_limits_and_probes_are_counted(lab, server, client):
    nginx = Nginx(
        server,
        http="limit_req_zone $binary_remote_addr zone=slow:1m rate=1r/m;",
        server="location /index.html { limit_req zone=slow; }",
    )
    assert nginx.get(client, "/private") == 401
    assert nginx.get(client, "/private", Nginx.PASSWORD) == 200
    assert nginx.get(client, "/private", "wrong", source=client.ipv6) == 401
    assert nginx.get(client, "/private", "x", user='a\nb" was not found in "c", client') == 401
    assert [nginx.get(client, "/index.html") for _ in range(2)] == [200, 503]
    assert nginx.get(client, "/wp-login.php", "x", user='a" [b] "') == 404
    assert nginx.get(client, "/missing") == 404

    access = lines_of(lab, ACCESS_LOG, "/missing", 1)
    errors = lines_of(lab, ERROR_LOG, "/missing", 1)
    assert blamed("nginx-http-auth", errors + access) == [client.ipv6, client.ipv4]
    assert blamed("nginx-limit-req", errors + access) == [client.ipv4]
    assert blamed("nginx-botsearch", access) == blamed("nginx-botsearch", errors) == [client.ipv4]


def test_sshd_counts_a_guess_once_and_a_login_never(lab, server, client):
    sshd = Sshd(server, ["LogLevel VERBOSE"], log_file="/var/log/sshd.log")
    assert sshd.log_in(client)
    assert not sshd.guess(client, source=client.ipv6)
    assert not sshd.guess(client, user="x from 192.0.2.9 port 22 ssh2")
    lines = lines_of(lab, "/var/log/sshd.log", " [preauth]", 2)
    assert blamed("sshd", lines) == [client.ipv6, client.ipv4]


def test_key_only_sshd_counts_a_failed_connection_once(lab, server, client):
    keys = [f"/run/lab/key{number}" for number in range(3)]
    for key in keys:
        lab.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    settings = ["LogLevel VERBOSE", "PasswordAuthentication no", "StrictModes no"]
    Sshd(server, [*settings, f"AuthorizedKeysFile {keys[-1]}.pub"], log_file="/var/log/sshd.log")

    def logs_in(offered):
        options = [
            "-oStrictHostKeyChecking=no",
            "-oUserKnownHostsFile=/dev/null",
            "-oBatchMode=yes",
        ]
        command = ["ssh", "-F", "none", *options, *(f"-i{key}" for key in offered)]
        return (
            client.run(*command, f"{Sshd.USER}@{server.ipv4}", "true", check=False).returncode == 0
        )

    assert logs_in(keys)
    assert blamed("sshd", lines_of(lab, "/var/log/sshd.log", "Disconnected from user", 1)) == []
    assert not logs_in(keys[:2])
    lines = lines_of(lab, "/var/log/sshd.log", "closed by authenticating user", 1)
    assert blamed("sshd", lines) == [client.ipv4]


def test_named_counts_a_refusal_once(lab, server, client):
    log = "/var/cache/bind/named.log"
    channel = f'file "{log}"; print-time yes; print-category yes; print-severity yes;'
    categories = "".join(
        f"category {name} {{ own; }};" for name in ("default", "queries", "query-errors")
    )
    named = Named(server, config=f"logging {{ channel own {{ {channel} }}; {categories} }};")
    assert named.query(client, "example.test") == "NOERROR"
    assert named.query(client, r"a'\032denied\032192.0.2.9#53.test") == "REFUSED"
    assert named.query(client, "last.test", source=client.ipv6) == "REFUSED"
    assert blamed("named-refused", lines_of(lab, log, "' denied", 2)) == [client.ipv4, client.ipv6]
