"""Runs each C test beside this file, built with ASan and UBSan, and some with TSan too."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.needs import ROOT

FOLDER = Path(__file__).parent
PROGRAMS = sorted(
    str(path.relative_to(FOLDER).with_suffix("")) for path in FOLDER.rglob("test_*.c")
)


def built(target):
    make = ["make", "-s", "-f", "native.mk", f"PYTHON={sys.executable}", target]
    subprocess.run(make, cwd=ROOT, check=True)
    return ROOT / target


@pytest.mark.parametrize("program", PROGRAMS)
def test_c_program_passes(program, tmp_path):
    command = [built(f"build/tests/native/{program}")]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize(
    "program",
    ["bans/test_threads", "offload/test_threads", "ring/test_many_writers", "ring/test_workers"],
)
def test_threads_do_not_race(program, tmp_path):
    # Older sanitizers cannot start in the wider random address space of newer kernels.
    fixed_addresses = ["setarch", "--addr-no-randomize"]
    if subprocess.run([*fixed_addresses, "true"], capture_output=True).returncode:
        fixed_addresses = []
    command = [*fixed_addresses, built(f"build/races/{program}")]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert (run.returncode, run.stderr) == (0, "")
