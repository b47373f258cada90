"""Looks into rings, for the tests of everything that writes to one."""

from ips.engine.ring_file import RingView

SMALLEST_LANE_BYTES = 128 * 2**10


def records(path):
    """All that the ring holds, lane by lane."""
    view = RingView(path, from_oldest=True)
    found = []
    for lane in range(view.lanes):
        while more := view.read(lane):
            found += more
    return found


def texts(path):
    return [record.text.decode() for record in records(path)]


def summary(path):
    return RingView(path).summary()


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)
