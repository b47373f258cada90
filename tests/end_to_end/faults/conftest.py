import subprocess
from pathlib import Path

import pytest

from tests.end_to_end.faults.machine import WallClock
from tests.end_to_end.faults.webhook import Webhook


@pytest.fixture(params=["xdp", "nftables"])
def firewall(request):
    return request.param


@pytest.fixture
def webhook(server):
    with Webhook(server) as webhook:
        yield webhook


@pytest.fixture(scope="session")
def clock_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("clock") / "stepped_clock.so"
    source = Path(__file__).with_name("stepped_clock.c")
    flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "-o", library, source], check=True)
    return library


@pytest.fixture
def wall_clock(lab, clock_library):
    return WallClock(lab, clock_library)
