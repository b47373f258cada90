"""What tests need from the machine. Lacking it is a skip, but with CI=true a failure."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def need(present, what):
    if present:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def need_root():
    need(os.geteuid() == 0, "root")


def shared(relative):
    """A public test file, kept beside the checkout for its licence's sake."""
    path = ROOT.parent / "shared" / relative
    need(path.exists(), f"../shared/{relative}")
    return path
