"""`make install` and `make uninstall`, into a DESTDIR that is then laid over a lab."""

import json
import shutil

import pytest

from tests.deploy.installed import assert_bans_without_the_checkout, run
from tests.needs import ROOT

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staged here")
    run("make", "install", f"DESTDIR={folder}")
    return folder


@pytest.fixture
def installed(lab, staged):
    lab.run("cp", "-a", staged / "usr", staged / "etc", "/")
    return lab


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {str(path.relative_to(folder)) for path in paths}


def test_installed_program_bans(installed):
    assert_bans_without_the_checkout(installed, "/usr/local/bin/ips")


def test_nothing_is_enabled_and_nothing_names_the_destdir(staged):
    assert {name for name in files_in(staged) if not name.startswith("usr/local/")} == {
        "etc/ips/ips.yaml"
    }
    assert not list(staged.rglob("*.wants"))
    assert run("grep", "-rlF", staged, staged, check=False).stdout == ""
    assert run("find", staged, "-lname", f"{staged}*").stdout == ""


def test_units_and_the_drop_in_pass_systemd_analyze(installed):
    drop_in = "/etc/systemd/system/ssh.service.d/ips.conf"
    installed.run("install", "-D", "-m644", "/usr/local/share/fips-ips/shim.conf", drop_in)
    units = ("ips.service", "ips-rings.service", "ssh.service")
    result = installed.run("systemd-analyze", "verify", "--man=no", *units)
    assert [line for line in result.stderr.splitlines() if "ips" in line] == []
    assert installed.path("/usr/local/lib/fips-ips/libfips_syslog.so").is_file()
    rating = installed.run("systemd-analyze", "security", "--offline=yes", "--json=short", units[0])
    assert sum(check["set"] is True for check in json.loads(rating.stdout)) > 45


def test_bash_completes_commands(installed):
    script = (
        ". /usr/local/share/bash-completion/completions/ips; COMP_WORDS=(ips doc); COMP_CWORD=1;"
        '_ips_completion /usr/local/bin/ips; echo "${COMPREPLY[@]}"'
    )
    assert installed.run("bash", "-c", script).stdout == "doctor\n"


def test_uninstall_refuses_a_running_daemon_and_leaves_nothing_dropping(installed, server):
    def uninstall():
        return server.run("make", "-C", ROOT, "uninstall", env={"MAKEFLAGS": ""}, check=False)

    daemon = server.spawn("/usr/local/bin/ips", "run")
    daemon.wait_until(lambda: "Ready" in daemon.output())
    assert "the daemon is running" in uninstall().stderr
    daemon.stop()
    assert "xdp" in server.ip("link show eth0")
    assert uninstall().returncode == 0
    assert "xdp" not in server.ip("link show eth0")
    assert not installed.path("/usr/local/lib/fips-ips").exists()


def test_upgrade_and_uninstall_keep_the_config(tmp_path, staged):
    shutil.copytree(staged / "usr/local", tmp_path / "opt/ips", symlinks=True)
    config = tmp_path / "etc/ips/ips.yaml"
    config.parent.mkdir(parents=True)
    config.write_text("workers: 3\n")
    left_over = tmp_path / "opt/ips/lib/fips-ips/of-an-earlier-release"
    left_over.touch()
    place = (f"DESTDIR={tmp_path}", "PREFIX=/opt/ips")

    assert run("make", "install", *place, "PYTHON=/bin/false", check=False).returncode != 0
    assert left_over.exists()
    run("make", "install", *place)
    assert not left_over.exists()
    unit = (tmp_path / "opt/ips/lib/systemd/system/ips.service").read_text()
    assert "ExecStart=/opt/ips/bin/ips run" in unit
    run("make", "uninstall", *place)
    assert files_in(tmp_path) == {"etc/ips/ips.yaml"}
    assert config.read_text() == "workers: 3\n"
