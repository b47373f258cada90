"""`ips scan --gpu`, with a sound device and with each way in which one fails."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ips.base.errors import ConfigError
from ips.languages.config import load_config
from tests.dispatcher.device import dispatchers_of, is_gone, need_opencl
from tests.lab import wait_until
from tests.languages.signatures.inspecting import rule
from tests.languages.signatures.traffic import Connection, pcap, request

REQUESTS, PAYLOAD_BYTES = 6000, 1400
SCAN = [sys.executable, "-m", "ips", "scan", "--rules", "web.rules", "--json"]


@pytest.fixture(scope="module")
def folder():
    """Every request has an alert of its own. The dispatcher's user may enter it."""
    need_opencl()
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "web.rules").write_text(rule('content:"evil"; http_client_body;'))
        link, body = Connection(), b"evil".center(1000, b".")
        message = request("/".ljust(PAYLOAD_BYTES - len(request(body=body)) + 1, "a"), body=body)
        packets = [*link.handshake(), *(link.send(message) for _ in range(REQUESTS))]
        (folder / "day.pcap").write_bytes(pcap(packets))
        yield folder


def scan(folder, *flags, **variables):
    command, env = [*SCAN, "--pcap", "day.pcap", *flags], os.environ | variables
    run = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True)
    report = json.loads(run.stdout)
    assert report["alerts"] == report["failures"] == REQUESTS
    return report, run.stderr


def scan_with_fault(folder, fault):
    with tempfile.TemporaryDirectory(dir=folder) as name:
        (libraries := Path(name)).chmod(0o755)
        found = subprocess.check_output(["cc", "-print-file-name=libOpenCL.so.1"], text=True)
        real = Path(found.strip()).read_bytes().replace(b"libOpenCL.so.1", b"libBehind.so.1")
        (libraries / "libBehind.so.1").write_bytes(real)
        source = Path(__file__).with_name("faulty_driver.c")
        flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-DFAULT={fault}", "-Wl,--no-as-needed"]
        build = ["cc", *flags, source, "libBehind.so.1", "-o", "libOpenCL.so.1"]
        subprocess.run(build, cwd=libraries, check=True)
        return scan(folder, "--gpu", "always", LD_LIBRARY_PATH=name)


def test_always_searches_every_large_payload_on_the_device(folder):
    report, warnings = scan(folder, "--gpu", "always")
    assert (report["offloaded_bytes"], warnings) == (REQUESTS * PAYLOAD_BYTES, "")
    assert report["gpu"]["state"] == "ready"
    assert report["gpu"]["device"]


def test_by_default_nothing_of_the_offload_is_loaded(folder):
    report, imports = scan(folder, PYTHONPROFILEIMPORTTIME="1")
    assert (report["offloaded_bytes"], report["gpu"]) == (0, None)
    assert "ips.engine.packets.replay" in imports
    assert not [word for word in ("offload", "packets.gpu", "dispatcher") if word in imports]


def test_missing_device_is_a_warning(folder):
    report, warnings = scan(folder, "--gpu", "always", OCL_ICD_VENDORS=str(folder))
    assert "warning: no GPU is in use, so the CPU searches: OpenCL finds no device" in warnings
    assert report["gpu"] == {"state": "failed", "device": None, "speed": None}


def test_failed_build_is_a_warning_with_the_compilers_words(folder):
    _, warnings = scan(folder, "--gpu", "always", POCL_EXTRA_BUILD_FLAGS="-Dcell_start=!")
    assert "cannot build the search: error:" in warnings


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("return -5", "clEnqueueNDRangeKernel failed: the device is out of resources"),
        (
            'fputs("no\\33[0m way\\n", stderr), abort()',
            r'its dispatcher has ended by signal 6 (Aborted), after "no\x1b[0m way',
        ),
        ("pause()", "it has not answered for 5 s"),
        ("return 0", "it gave a wrong answer"),
    ],
    ids=["errs", "crashes", "hangs", "searches-nothing"],
)
def test_device_that_fails_in_mid_run_loses_no_packet(folder, fault, reason):
    report, warnings = scan_with_fault(folder, fault)
    assert 0 < report["offloaded_bytes"] < REQUESTS * PAYLOAD_BYTES
    assert f'"{report["gpu"]["device"]}" has failed, so the CPU searches: {reason}' in warnings


def test_next_batches_are_copied_while_one_is_being_searched(folder):
    report, warnings = scan_with_fault(folder, "while (searches < 23) usleep(1000)")
    assert (report["offloaded_bytes"], warnings) == (REQUESTS * PAYLOAD_BYTES, "")


def test_killed_scan_leaves_no_process_and_no_folder(folder):
    command = [*SCAN, "--pcap", "-", "--gpu", "always"]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE) as process:
        process.stdin.write((folder / "day.pcap").read_bytes())  # so the device has started
        (dispatcher,) = dispatchers_of(process.pid)
        mapped = Path(f"/proc/{dispatcher}/maps").read_text() if os.geteuid() == 0 else ""
        folders = {Path(*Path(it).parts[:3]) for it in mapped.split() if "/ips-gpu-" in it}
        process.kill()
    wait_until(lambda: is_gone(dispatcher) and not any(map(Path.exists, folders)), "its end")
    assert folders or not mapped


@pytest.mark.parametrize(
    ("jail", "error"),
    [
        ("{rules: [a.rules], gpu: yes}", 'gpu: unknown value "yes"'),
        ("{use: portscan, gpu: auto}", '"gpu" searches for the patterns of "rules"'),
        ("{use: sshd, gpu: always}", '"gpu" searches for the patterns of "rules"'),
    ],
)
def test_gpu_key_that_can_have_no_effect_is_refused(tmp_path, jail, error):
    (tmp_path / "ips.yaml").write_text(f"jails: {{one: {jail}}}")
    with pytest.raises(ConfigError, match=error):
        load_config(tmp_path / "ips.yaml")
