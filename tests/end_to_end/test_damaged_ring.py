import os

import pytest

from tests.end_to_end.daemon import shop_jail
from tests.rings import overwrite, summary


@pytest.mark.parametrize(
    ("harm", "is_counted"),
    [
        (lambda ring: os.truncate(ring, 0), True),
        (lambda ring: overwrite(ring, 0, b"\xa5" * 100_000), True),
        (os.unlink, False),
    ],
    ids=["truncated", "overwritten", "deleted"],
)
def test_damaged_ring_is_replaced_while_the_others_go_on(lab, daemon, harm, is_counted):
    daemon.configure(jails={"shop": shop_jail(sources=[{"ring": "shop"}, {"ring": "mail"}])})
    daemon.start()
    ring = lab.path("/run/ips/rings/shop")
    daemon.offend("198.51.100.1")
    harm(ring)
    daemon.offend("198.51.100.2", ring="mail")
    daemon.wait_until(lambda: daemon.ips("ring", "tail", "shop", check=False).returncode == 0)
    daemon.offend("198.51.100.3")
    assert daemon.banned() == {"198.51.100.1", "198.51.100.2", "198.51.100.3"}
    assert summary(ring).damage is None
    lost = daemon.metric("ips_lines_lost_total", source="ring:shop")
    assert bool(lost) == is_counted
    assert lost < 1000
