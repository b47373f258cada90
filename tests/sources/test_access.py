"""What the root half gives the daemon, and what it refuses."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from ips.base.errors import ConfigError, IpsError
from ips.model.config import Config, Locations
from ips.model.jail import Inspection, Jail
from ips.model.source import SPEC_TYPES, FileSpec, SyslogSpec
from ips.protocol import sources as asked
from ips.protocol.descriptor import Descriptor
from ips.protocol.requests import Table
from ips.sources.access import SourceAccess
from ips.sources.inotify import new_watcher
from ips.sources.kind import Site
from ips.sources.packets.alert_file import open_alert_file
from ips.sources.packets.rule_files import read_rule_files
from tests.needs import need_root
from tests.sources.reading import Failures, Reading, jail

SERVICE = 4711


@pytest.fixture
def secret(tmp_path):
    (path := tmp_path / "secret").write_text("secret\n")
    return path


@pytest.fixture
def folder(tmp_path):
    """A service's own."""
    need_root()
    (path := tmp_path / "logs").mkdir()
    os.chown(path, SERVICE, SERVICE)
    return path


def services_link(link, target):
    link.symlink_to(target)
    os.lchown(link, SERVICE, SERVICE)


def root_for(tmp_path, *sources):
    config = Config(locations=Locations(tmp_path / "run"), jails={"shop": jail(*sources)})
    return Table(SourceAccess(lambda: [config], Site()).rows())


def identity(path):
    return path.stat().st_dev, path.stat().st_ino


def readable(root, glob, earlier=()):
    """The content of all that a search finds, and its problems."""
    findings = root.ask(asked.SearchLogs(frozenset([str(glob)]), list(map(str, earlier)), None))
    texts = set()
    for found in (*findings.files.values(), *findings.archives):
        with suppress(OSError):
            log = root.ask(asked.OpenLog(found.identity))
            texts.add(os.read(log.fileno(), 100).decode().strip())
    return texts, " ".join(findings.problems.get(str(glob), []))


def followed(tmp_path, glob):
    return readable(root_for(tmp_path, FileSpec(str(glob))), glob)


def test_source_that_the_config_does_not_name_is_refused(tmp_path, folder, secret):
    root = root_for(tmp_path, FileSpec(f"{folder}/app.log"))
    assert readable(root, secret) == (set(), "")
    with pytest.raises(FileNotFoundError):
        root.ask(asked.OpenLog(identity(secret)))
    for request in (
        asked.FindPresence(f"file:{secret}"),
        asked.IsNamedByService(f"file:{secret}", "shop"),
        asked.OpenSource(f"syslog:{tmp_path}/socket"),
        asked.OpenSource("ring:other"),
        asked.OpenSource("packets:lo/shop"),
        asked.OpenJournal("journal:", new_watcher()),
        asked.OpenJournal(f"file:{folder}/app.log", new_watcher()),
        asked.ReadRuleFiles("shop"),
        asked.OpenAlertFile("packets:lo/shop"),
        asked.StartDispatcher("shop"),
    ):
        with pytest.raises(IpsError, match="the config has no such"):
            root.ask(request)


@pytest.mark.parametrize("name", ["app.log", "app.log.1", "app.log.2.gz"])
@pytest.mark.parametrize(
    ("link", "reason"),
    [(services_link, "belongs to user 4711"), (lambda link, to: link.hardlink_to(to), "hard link")],
)
def test_services_link_to_anothers_file_is_refused(tmp_path, folder, secret, name, link, reason):
    link(folder / name, secret)
    root = root_for(tmp_path, FileSpec(f"{folder}/app.log"))
    texts, problems = readable(root, folder / "app.log", earlier=[folder / "app.log"])
    assert texts == set()
    assert (reason in problems) == (name == "app.log")


def test_services_link_to_anothers_folder_is_refused(tmp_path, folder, secret):
    services_link(folder / "sub", tmp_path)
    texts, problems = followed(tmp_path, folder / "*/secret")
    assert texts == set()
    assert f"the symlink {folder}/sub belongs to user 4711" in problems


def test_services_link_to_its_own_file_brings_none_of_anothers(tmp_path, folder, secret):
    (own := tmp_path / "own").write_text("own")
    os.chown(own, SERVICE, SERVICE)
    secret.rename(tmp_path / "own.1")
    services_link(folder / "app.log", own)
    assert followed(tmp_path, folder / "app.log") == ({"own"}, "")


def test_honest_links_are_followed(tmp_path, folder):
    (tmp_path / "pods").mkdir()
    (tmp_path / "pods/0.log").write_text("pod")
    (folder / "roots.log").symlink_to("../pods/0.log")
    (folder / "today").write_text("written by root for the service")
    services_link(folder / "current.log", "today")
    (folder / "kept.log").write_text("with a backup")
    os.chown(folder / "kept.log", SERVICE, SERVICE)
    (tmp_path / "backup").hardlink_to(folder / "kept.log")
    expected = {"pod", "written by root for the service", "with a backup"}
    assert followed(tmp_path, folder / "*.log") == (expected, "")


def test_link_that_takes_a_logs_name_in_mid_request_is_refused(tmp_path, folder, secret):
    log, done = folder / "app.log", threading.Event()

    def swap():
        while not done.is_set():
            (folder / "next").write_text("log")
            (folder / "next").rename(log)
            services_link(folder / "next", secret)
            (folder / "next").rename(log)

    root, seen = root_for(tmp_path, FileSpec(str(log))), set()
    (thread := threading.Thread(target=swap)).start()
    try:
        for _ in range(500):
            seen |= readable(root, log)[0]
    finally:
        done.set()
        thread.join()
    assert "secret" not in seen
    log.unlink()
    log.write_text("log")
    [found] = root.ask(asked.SearchLogs(frozenset([str(log)]), [], None)).files
    log.unlink()
    services_link(log, secret)
    with pytest.raises(FileNotFoundError):
        root.ask(asked.OpenLog(found))


def test_earlier_log_counts_only_if_a_glob_fits_it(tmp_path, folder, secret):
    secret.rename(tmp_path / "secret.1")
    for name in ("app.log.1", "other.log.1", ".app.log.1"):
        (folder / name).write_text(name)
    root = root_for(tmp_path, FileSpec(f"{folder}/*pp.log"))
    earlier = [secret, folder / "../secret", *(folder / it for it in ("other.log", ".app.log"))]
    assert readable(root, folder / "*pp.log", [*earlier, folder / "app.log"])[0] == {"app.log.1"}


def test_file_with_a_deleted_logs_inode_is_not_given(tmp_path, folder):
    (log := folder / "app.log").write_text("log")
    root = root_for(tmp_path, FileSpec(str(log)))
    assert readable(root, log)[0] == {"log"}
    log.rename(folder / "renamed")
    assert readable(root, log, [log])[0] == {"log"}
    threading.Event().wait(0.02)  # times of birth are as coarse as the kernel's tick
    (folder / "renamed").unlink()
    (folder / "other").write_text("secret")
    assert readable(root, log, [log])[0] == set()


def test_symlinks_last_target_is_read_to_its_end_after_a_restart(tmp_path):
    old, link, failures = tmp_path / "monday", tmp_path / "current", Failures()
    old.write_bytes(failures.lines(2, age=0))
    link.symlink_to(old)
    with Reading(tmp_path, jail(FileSpec(str(link)))) as reading:
        reading.expect(2)
    with old.open("ab") as file:
        file.write(failures.lines(3, age=0))
    (tmp_path / "tuesday").write_bytes(failures.lines(1, age=0))
    link.unlink()
    link.symlink_to("tuesday")
    with Reading(tmp_path, jail(FileSpec(str(link)))) as reading:
        reading.expect(4)


def test_refused_link_is_a_warning(tmp_path, folder, secret):
    services_link(folder / "app.log", secret)
    with Reading(tmp_path, jail(FileSpec(f"{folder}/app.log"))) as reading:
        assert "give the link to root" in reading.catalog.warnings()[-1]


def test_only_a_file_that_the_daemon_can_read_is_watched(tmp_path, secret):
    root = root_for(tmp_path, FileSpec(str(tmp_path / "log")))
    for path, flags in (secret, os.O_PATH), (tmp_path, os.O_RDONLY):
        file = Descriptor(os.open(path, flags))
        for request in asked.WatchLog(file, new_watcher(), False), asked.HasWriter(file):
            with pytest.raises(IpsError, match="not an open log"):
                root.ask(request)


def test_rule_and_alert_files_are_not_reached_through_a_services_link(folder, secret):
    services_link(folder / "a.rules", secret)
    with pytest.raises(ConfigError, match="belongs to user 4711"):
        read_rule_files([str(folder)])
    services_link(folder / "sub", secret.parent)
    (folder / "hard").hardlink_to(secret)
    for name in ("a.rules", "sub/secret", "hard"):
        with pytest.raises(OSError, match="link"):
            open_alert_file(folder / name)


def test_syslog_socket_cannot_send(tmp_path):
    spec = SyslogSpec(str(tmp_path / "socket"), str(os.getuid()), str(os.getgid()))
    [given] = root_for(tmp_path, spec).ask(asked.OpenSource(spec.source_name)).descriptors
    with socket.socket(fileno=given.detach()) as bound, pytest.raises(BrokenPipeError):
        bound.sendto(b"forged", socket.MSG_NOSIGNAL, spec.path)


def test_packet_jail_follows_the_default_route(tmp_path, lab):
    scans = Jail("scans", inspection=Inspection(portscan=True, capture_bytes=2**20))
    with lab.pair()[0].entered(), Reading(tmp_path, scans) as reading:
        assert "has nothing to read" in reading.catalog.warnings()[0]
        reading.routed_interfaces = ["eth0"]
        assert reading.wait(lambda: reading.catalog.source_names("scans")) == ["packets:eth0/scans"]
        assert reading.catalog.warnings() == []


def imported_by(code):
    command = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_no_kind_loads_the_engine_into_the_root_process():
    modules = [f"ips.sources.{spec_type.folder}.kind" for spec_type in SPEC_TYPES]
    assert "ips.engine._native" not in imported_by(f"import {', '.join(modules)}")


def test_no_kind_is_imported_before_it_is_configured():
    modules = imported_by("import ips.sources.catalog, ips.sources.access, ips.sources.review")
    halves = {f"ips.sources.{it.folder}.{half}" for it in SPEC_TYPES for half in ("kind", "input")}
    assert not modules & halves
