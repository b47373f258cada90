"""Runs each C test beside this file, built with ASan and UBSan."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.needs import ROOT

FOLDER = Path(__file__).parent
PROGRAMS = sorted(
    str(path.relative_to(FOLDER).with_suffix("")) for path in FOLDER.rglob("test_*.c")
)


@pytest.mark.parametrize("program", PROGRAMS)
def test_c_program_passes(program, tmp_path):
    target = f"build/tests/native/{program}"
    make = ["make", "-s", "-f", "native.mk", f"PYTHON={sys.executable}", target]
    subprocess.run(make, cwd=ROOT, check=True)
    run = subprocess.run([ROOT / target], cwd=tmp_path, capture_output=True, errors="replace")
    assert run.returncode == 0, run.stdout + run.stderr
