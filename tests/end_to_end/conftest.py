import pytest

from tests.end_to_end.daemon import Daemon


@pytest.fixture
def daemon(server):
    """Configured with `shop_jail()`, and not started yet."""
    return Daemon(server)
