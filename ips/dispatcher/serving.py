"""Confines the dispatcher, builds the search, and runs it on each slot that a worker sends."""

import mmap
import os
import socket
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from ips.dispatcher.search import Lane, Search
from ips.host.sandbox import Reach, confine, identity
from ips.protocol.codec import decode
from ips.protocol.dispatcher import MAX_TEXT_CHARACTERS, Orders, Ready, receive, send

# While one lane's batch is searched, another's is copied in, and a third's findings are copied out.
_LANES = 3
# NVIDIA's, AMD's, the render nodes of Intel and Mesa, Arm's, and that of Windows' Linux.
_DEVICES = ("nvidia*", "nvidia-caps/*", "kfd", "dri/renderD*", "mali*", "dxg")


def serve(link: socket.socket, folder: Path) -> None:
    """Returns when the workers have gone. The process must then end at once."""
    confine_for_driver(folder)
    orders: Orders = receive(link, Orders)
    with mmap.mmap(orders.literals.fileno(), 0, prot=mmap.PROT_READ) as encoded:
        literals = decode(encoded[:], (), list[bytes])
    search = Search(literals, orders.layout)
    lanes = [search.lane() for _ in range(_LANES)]
    slots = memoryview(mmap.mmap(orders.slots.fileno(), 0))
    batches = socket.socket(fileno=orders.batches.detach())
    send(link, Ready(search.device_name[:MAX_TEXT_CHARACTERS]))

    def work(lane: Lane) -> None:
        while number := batches.recv(1):
            start = number[0] * orders.layout.slot_bytes
            lane.search(slots[start : start + orders.layout.slot_bytes])
            batches.send(number)

    threads = ThreadPoolExecutor(_LANES)
    ended, _ = wait([threads.submit(work, lane) for lane in lanes], return_when=FIRST_COMPLETED)
    ended.pop().result()


def confine_for_driver(folder: Path) -> None:
    devices = [path for name in _DEVICES for path in Path("/dev").glob(name)]
    devices = [path for path in devices if path.is_char_device()]
    account = None
    if identity.is_root():
        groups = {path.stat().st_gid for path in devices} - {0}
        account = replace(identity.spare_account(), groups=tuple(groups))
        os.chown(folder, account.uid, account.gid)
    # Drivers keep what they have compiled in these.
    os.environ.update(dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME"), str(folder)))
    named = ":".join(os.environ.get(name, "") for name in ("OCL_ICD_VENDORS", "LD_LIBRARY_PATH"))
    drivers = tuple(Path(path) for path in named.split(":") if path.startswith("/"))
    confine(Reach(read=drivers, write=(folder,), driver_devices=tuple(devices)), account)
