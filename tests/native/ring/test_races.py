"""Runs test_many_writers.c under ThreadSanitizer."""

import subprocess
import sys

from tests.needs import ROOT

PROGRAM = "build/tests/ring_races"


def test_ring_has_no_data_race(tmp_path):
    make = ["make", "-s", "-f", "native.mk", f"PYTHON={sys.executable}", PROGRAM]
    subprocess.run(make, cwd=ROOT, check=True)
    # Older sanitizers cannot start in the wider random address space of newer kernels.
    fixed_addresses = ["setarch", "--addr-no-randomize"]
    if subprocess.run([*fixed_addresses, "true"], capture_output=True).returncode:
        fixed_addresses = []
    run = subprocess.run(
        [*fixed_addresses, ROOT / PROGRAM], cwd=tmp_path, capture_output=True, errors="replace"
    )
    assert (run.returncode, run.stderr) == (0, "")
