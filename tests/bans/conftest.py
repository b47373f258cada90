import pytest

from tests.bans.harness import Harness


@pytest.fixture
def harness(tmp_path):
    harness = Harness(tmp_path / "state")
    yield harness
    harness.stop()
