import pytest

from tests.firewall.banning import Banning
from tests.firewall.traffic import Traffic


@pytest.fixture
def on_server(server):
    """The test's thread lives on the server."""
    with server.entered():
        yield server


@pytest.fixture(params=["xdp", "nftables"])
def backend(request):
    return request.param


@pytest.fixture
def start(on_server):
    """Starts a firewall as a new daemon would, once the one before has stopped."""
    started = []

    def start(*arguments, **settings):
        if started:
            started.pop().firewall.close()
        started.append(Banning(*arguments, **settings))
        return started[0]

    yield start
    for banning in started:
        banning.firewall.close()


@pytest.fixture
def arrives(server, client):
    return Traffic(server, client).arrives
