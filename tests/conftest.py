import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.lab import PEERS, Lab
from tests.needs import need, need_root

pytest.register_assert_rewrite("tests.sources.reading")

# A shell ignores SIGINT for `make test &`, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def lab():
    need_root()
    need((PEERS / ".packages").exists(), "the unpacked peers (make peers)")
    with Lab() as lab:
        yield lab


@pytest.fixture
def server(lab):
    return lab.pair()[0]


@pytest.fixture
def client(lab):
    return lab.pair()[1]
