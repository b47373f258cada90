"""The workers' side of a GPU's dispatcher: the memory that they share, and when they use it."""

import fcntl
import mmap
import os
import random
import socket
import statistics
import struct
from collections import defaultdict
from dataclasses import dataclass

from ips.engine._native import ffi, lib
from ips.engine.convert import owned, to_ns
from ips.engine.packets.ruleset import Ruleset
from ips.languages.signatures.plan import fast_pattern
from ips.protocol.codec import encode
from ips.protocol.descriptor import Descriptor
from ips.protocol.dispatcher import Orders, SlotLayout

_SEAL = b"\xf5SeAl\x07\xc3\x9b"
_LAYOUT = SlotLayout(
    slot_bytes=ffi.sizeof("struct ips_slot"),
    text_bytes=lib.IPS_OFFLOAD_TEXT_BYTES,
    cells_offset=ffi.offsetof("struct ips_slot", "cells"),
    length_offset=ffi.offsetof("struct ips_slot", "length"),
    cell_bytes=lib.IPS_OFFLOAD_CELL_BYTES,
    cell_words=lib.IPS_OFFLOAD_CELL_WORDS,
)
_FAULTS = {
    lib.IPS_OFFLOAD_GONE: "its dispatcher has ended",
    lib.IPS_OFFLOAD_HUNG: "it has not answered for {:g} s",
    lib.IPS_OFFLOAD_WRONG: "it gave a wrong answer",
}
# From <linux/memfd.h> and <linux/fcntl.h>. The Python in our packages lacks these names.
_CLOSE_ON_EXEC_AND_ALLOW_SEALS, _ADD_SEALS, _NO_SHRINKING = 3, 1033, 2

_TRIAL_PACKET_BYTES = 1500
_TRIAL_PACKETS, _TRIAL_REPEATS, _TRIAL_ROUNDS = 128, 32, 3


@dataclass(frozen=True)
class Policy:
    """The engine's offload/lookahead.h explains these."""

    always: bool = False
    high_queue_bytes: int = 2 << 20
    low_queue_bytes: int = 512 << 10
    batch_bytes: int = 256 << 10
    least_payload_bytes: int = 256
    patience_s: float = 0.05
    hung_s: float = 5


class Offload:
    """For one ruleset. Whatever uses it keeps a reference."""

    def __init__(self, rules: Ruleset, policy: Policy) -> None:
        self.rules, self._policy = rules, policy
        sharing: dict[tuple[bytes, bool], list[int]] = defaultdict(list)
        for number, signature in enumerate(rules.signatures):
            text, nocase = fast_pattern(signature)
            if text:
                sharing[text.lower() if nocase else text, nocase].append(number)
        self.literals = [text for text, _ in sharing]
        self._signatures = [ffi.new("uint32_t[]", numbers) for numbers in sharing.values()]
        self._items = ffi.new(
            "struct ips_literal_rules[]", [(len(it), it) for it in self._signatures]
        )

        self._file = Descriptor(os.memfd_create("gpu-slots", _CLOSE_ON_EXEC_AND_ALLOW_SEALS))
        os.ftruncate(self._file.fileno(), lib.IPS_OFFLOAD_SLOTS * _LAYOUT.slot_bytes)
        fcntl.fcntl(self._file.fileno(), _ADD_SEALS, _NO_SHRINKING)  # or a read could be a SIGBUS
        self._memory = ffi.from_buffer("struct ips_slot[]", mmap.mmap(self._file.fileno(), 0))
        self._socket, self._far_end = socket.socketpair()
        (seal,) = struct.unpack("Q", _SEAL)
        pointer = lib.ips_slots_new(
            self._memory, self._socket.fileno(), seal, len(sharing), to_ns(policy.hung_s)
        )
        self._slots = owned(pointer, lib.ips_slots_free)
        members = {
            "slots": self._slots,
            "literals": {"rules": rules.handle, "items": self._items, "count": len(sharing)},
            "policy": {
                "always": policy.always,
                "high_queue_bytes": policy.high_queue_bytes,
                "low_queue_bytes": policy.low_queue_bytes,
                "batch_bytes": policy.batch_bytes,
                "least_payload_bytes": policy.least_payload_bytes,
                "patience_ns": to_ns(policy.patience_s),
            },
        }
        self.handle = ffi.new("struct ips_offload *", members)

    def orders(self) -> Orders:
        """For one dispatcher only."""
        literals = Descriptor.holding(encode([*self.literals, _SEAL])[0])
        return Orders(literals, self._file, _LAYOUT, Descriptor(self._far_end.detach()))

    def fault(self) -> str | None:
        """Why the workers have stopped using the device. Any thread may ask."""
        fault = _FAULTS.get(lib.ips_slots_fault(self._slots))
        return fault and fault.format(self._policy.hung_s)

    def trial(self) -> float:
        """The speed of a search through the device, as a multiple of Hyperscan's on one core."""
        sample, count = self._sample(), _TRIAL_PACKETS * _TRIAL_REPEATS

        def spent_ns(on_device: bool) -> int:
            spent = lib.ips_trial_run(self.handle, on_device, sample, _TRIAL_PACKET_BYTES, count)
            if spent < 0:
                raise MemoryError
            return int(spent)

        return statistics.median(spent_ns(False) / spent_ns(True) for _ in range(_TRIAL_ROUNDS))

    def _sample(self) -> bytes:
        """Full-size packets, of the bytes that the patterns are made of, in no order."""
        header = struct.pack("!BxH4xBB10x", 0x45, _TRIAL_PACKET_BYTES, 64, 253)
        chance, letters = random.Random(0), b"".join(self.literals)
        size = _TRIAL_PACKET_BYTES - len(header)
        packets = (header + bytes(chance.choices(letters, k=size)) for _ in range(_TRIAL_PACKETS))
        return b"".join(packets) * _TRIAL_REPEATS
