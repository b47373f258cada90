"""Emerging Threats' rules for servers: beside Suricata, and in front of a real site."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ips.engine.packets.regexes import RegexChecker
from ips.languages.signatures.rulebook import parse_rules
from tests.end_to_end.daemon import Daemon, passes
from tests.lab.services import Nginx
from tests.languages.signatures.traffic import pcap
from tests.needs import need, shared
from tests.services import suricata
from tests.services.browser import Browser
from tests.services.daemons import PASSWORD, USER
from tests.services.test_wordpress import start_wordpress

FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
TOOLS = (
    "curl/7.88.1",
    "Wget/1.21.3",
    "python-requests/2.32.3",
    "Go-http-client/1.1",
    "okhttp/4.12",
)
NIKTO = "Mozilla/5.00 (Nikto/2.1.6) (Evasions:None) (Test:000001)"
SCANNER, VISITOR = "203.0.113.66", "203.0.113.77"


@pytest.fixture
def rules(tmp_path):
    return suricata.joined_rules(shared("data/emerging-threats"), tmp_path)


def book_in(path):
    return parse_rules({path.name: path.read_bytes()}, {}, RegexChecker().problem)


def test_suricatas_own_tests_hold():
    command = [
        sys.executable,
        shared("checks/rule_tests.py"),
        Path(sys.executable).with_name("ips"),
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


def test_alerts_agree_with_suricatas(rules, tmp_path):
    need(suricata.PEER.exists(), "suricata, unpacked (make service-peers)")
    signatures = book_in(rules).signatures
    of_requests = [it for it in signatures if it.is_http and "TO_CLIENT" not in it.traits]
    capture = tmp_path / "requests.pcap"
    capture.write_bytes(pcap(suricata.exchanges([suricata.request_for(it)] for it in of_requests)))
    sids = {it.sid for it in signatures}
    theirs = suricata.run_suricata(rules, capture, tmp_path).alerts_by_client()
    theirs = {(client, sid) for client, sid in theirs if sid in sids}
    ours = suricata.run_ips(rules, capture, tmp_path).alerts_by_client()
    assert len(ours & theirs) >= 0.995 * len(ours | theirs) > len(of_requests) / 2


def test_output_of_suricata_update_loads(tmp_path):
    need(suricata.PEER.exists(), "suricata, unpacked (make service-peers)")
    archive = shutil.make_archive(tmp_path / "open", "gztar", shared("data"), "emerging-threats")
    (tmp_path / "disable.conf").write_text("group:emerging-exploit.rules\n")
    command = ["unshare", "--net", "/usr/bin/python3", suricata.PEER / "usr/bin/suricata-update"]
    command += ["--no-test", "--no-reload", "--suricata-version=7.0.10", "--data-dir", tmp_path]
    command += ["--url", f"file://{archive}", "--disable-conf=disable.conf"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | suricata.ENVIRONMENT, check=True)
    book = book_in(tmp_path / "rules/suricata.rules")
    assert book.broken == []
    assert len(book.signatures) >= 0.97 * (len(book.signatures) + len(book.skipped)) > 5000


def guard(server, rules, **settings):
    server.lab.write("/etc/ips/public.rules", rules.read_text())
    daemon = Daemon(server)
    daemon.configure(jails={"web": {"rules": ["public.rules"], **settings}})
    daemon.start()
    return daemon


def blamed(server):
    lines = server.lab.read("/var/lib/ips/alerts.jsonl").splitlines(keepends=True)
    alerts = [json.loads(line) for line in lines if line.endswith("\n")]
    return {(it["src_ip"], it["alert"]["signature"]) for it in alerts if it["ips"]["failure"]}


def scan_like_nikto(browser, *options):
    """Its rule holds from the fifth request on, and five failures make a ban."""
    for number in range(9):
        browser.get(f"/backup{number}.zip", "--user-agent", NIKTO, "--max-time", 2, *options)


@pytest.mark.peers("wordpress", "php", "apache", "sqlmap")
def test_ordinary_visitors_fail_no_rule_and_scanners_are_banned(server, client, rules):
    start_wordpress(server)
    server.lab.run("rm", "-r", "/var/lib/www/private")  # nginx wants a file there
    backend = "location / { proxy_pass http://127.0.0.1; proxy_set_header Host $http_host; }"
    Nginx(server, port=8080, server=f"{backend} location /api {{ return 200 ok; }}")
    daemon, site = guard(server, rules), f"http://{server.ipv4}:8080"
    photo = server.lab.path("/run/lab/photo.jpg")
    photo.write_bytes(b"\xff\xd8\xff\xe0" + random.Random(1).randbytes(900_000))

    for number, agent in enumerate((FIREFOX, *TOOLS)):
        client.add_address(source := f"203.0.113.{100 + number}")
        visitor = Browser(client, site, source)
        visitor.options += ["--user-agent", agent]
        for path in ("/", "/?s=how+to+select+a+union", "/?p=1", "/?feed=rss2", "/robots.txt"):
            assert visitor.get(path).status
        visitor.get("/wp-login.php")
        assert visitor.post("/wp-login.php", {"log": USER, "pwd": "typo"}).status == 200
        assert visitor.post("/wp-login.php", {"log": USER, "pwd": PASSWORD}).status == 302
        for path in ("/wp-admin/", "/wp-admin/edit.php", "/?rest_route=/wp/v2/posts"):
            assert visitor.get(path).status
        visitor.post("/wp-admin/admin-ajax.php", {"action": "heartbeat"})
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
            call = ["-X", method, "--json", '{"name": "O\'Brien"}', "--oauth2-bearer", "abc"]
            assert visitor.get("/api/v1/users/7?fields=id,name", *call).status == 200
        assert visitor.get("/wp-admin/async-upload.php", "-F", "file=@/run/lab/photo.jpg").status

    client.add_address(SCANNER)
    scan_like_nikto(Browser(client, site, SCANNER))
    sqlmap = ["/usr/bin/python3", "/usr/share/sqlmap/sqlmap.py", "--batch", "--ignore-proxy"]
    client.spawn(
        *sqlmap,
        "--output-dir=/run/lab/sqlmap",
        "--url",
        f"{site}/api?id=1",
        env={"HOME": "/run/lab"},
    )
    daemon.wait_until(lambda: daemon.banned() >= {SCANNER, client.ipv4}, seconds=60)
    assert [it for it in blamed(server) if it[0] not in (SCANNER, client.ipv4)] == []
    assert daemon.banned() == {SCANNER, client.ipv4}


def test_scanner_over_https_is_banned_behind_the_proxy(server, client, rules):
    server.lab.run(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"),
        *("-keyout", "/run/lab/key.pem", "-out", "/run/lab/cert.pem"),
    )
    Nginx(server, port=8080)
    recipe = """
        listen 443 ssl; ssl_certificate /run/lab/cert.pem; ssl_certificate_key /run/lab/key.pem;
        location / {
            proxy_pass http://127.0.0.1:8080;
            proxy_set_header Host $host;
            proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        }"""
    Nginx(server, server=recipe)
    daemon = guard(server, rules, sources=[{"packets": "lo"}], trusted_proxies=["127.0.0.1"])
    for address in SCANNER, VISITOR:
        client.add_address(address)
    visitor, scanner = (Browser(client, f"https://{server.ipv4}", it) for it in (VISITOR, SCANNER))

    assert visitor.get("/", "--insecure").status == 200
    scan_like_nikto(scanner, "--insecure", "--header", f"X-Forwarded-For: {VISITOR}")
    daemon.wait_until(lambda: daemon.banned() == {SCANNER})
    daemon.wait_until(lambda: not passes(client, server, SCANNER))
    assert visitor.get("/", "--insecure").status == 200
    assert {address for address, _ in blamed(server)} == {SCANNER}
