"""Puts the program on interfaces. A link is pinned as `link_INDEX_MODE`."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Literal

from ips.config.model import XdpMode
from ips.engine.firewall.bpf import Link, Program, attached_program_id
from ips.engine.firewall.xdp import Framing
from ips.errors import IpsError
from ips.firewall.interfaces import Interface, find_interface, interface_at
from ips.firewall.model import NoPrivileges, Unavailable
from ips.firewall.xdp.pins import NEEDS_PRIVILEGES, Pins, remove_link

Mode = Literal["native", "generic"]

# By ARPHRD_*: Ethernet, loopback; PPP, raw IP (modems), none (tun, WireGuard).
_FRAMINGS: dict[int, Framing] = {
    1: "ethernet",
    772: "ethernet",
    512: "bare_ip",
    519: "bare_ip",
    65534: "bare_ip",
}


class _Covered(Unavailable):
    """An interface on top of this one holds a program."""


@dataclass(frozen=True)
class _Attachment:
    link: Link
    index: int
    mode: Mode

    @property
    def pin_name(self) -> str:
        return f"link_{self.index}_{self.mode}"


class Links:
    def __init__(self, pins: Pins, xdp_mode: XdpMode, program: Callable[[Framing], Program]):
        self._pins = pins
        self._modes: tuple[Mode, ...] = ("native", "generic") if xdp_mode == "auto" else (xdp_mode,)
        self._program = program
        self._chosen: dict[Interface, _Attachment] = {}
        self.displaced_any = False  # whether an earlier daemon's program has left an interface

    def modes(self) -> dict[str, Mode]:
        return {interface.name: each.mode for interface, each in self._chosen.items()}

    def close(self) -> None:
        """The pinned ones stay attached."""
        self._chosen = {}

    def were_tampered_with(self) -> bool:
        """Whether a link was unpinned, or detached from an interface that is still there."""
        return any(
            not (self._pins.folder / each.pin_name).exists()
            or (not each.link.fact("ifindex") and _is_present(interface))
            for interface, each in self._chosen.items()
        )

    def pin_again(self) -> None:
        for attachment in self._chosen.values():
            if attachment.link.fact("ifindex"):
                self._pin(attachment)

    def protect(self, interfaces: list[Interface], problems: list[str] | None) -> None:
        """New links are pinned last, so that a failure before then only has to close them."""
        held = self._read_pins()
        chosen: dict[Interface, _Attachment] = {}
        with ExitStack() as undo:
            # The kernel attaches from the bottom up only. Within a layer, those that are protected
            # already come last: changing them is harder to take back.
            order = {each: (each.height(interfaces), each.index in held) for each in interfaces}
            for interface in sorted(order, key=order.__getitem__):
                try:
                    chosen[interface] = self._take(interface, held, undo)
                except Unavailable as error:
                    if problems is None:
                        raise
                    problems.append(str(error))
            for attachment in chosen.values():
                if attachment is not held.get(attachment.index):
                    self._pin(attachment)
            undo.pop_all()
        kept = {attachment.pin_name for attachment in chosen.values()}
        for path in self._pins.link_paths():
            if path.name not in kept:
                remove_link(path)
        self._chosen = chosen

    def swap_chosen(self) -> None:
        """A link that refuses keeps the program that it has."""
        for interface, each in self._chosen.items():
            try:
                if each.link.fact("ifindex"):
                    each.link.swap(self._program(_FRAMINGS[interface.hardware_type]))
            except OSError as error:
                raise _refusal(interface, each.mode, error) from None

    def swap_all(self) -> None:
        """After a failure, so that no interface is left reading a map that is no longer pinned."""
        for index, held in self._read_pins().items():
            with suppress(OSError, IpsError):
                interface = interface_at(index)
                held.link.swap(self._program(_FRAMINGS[interface.hardware_type]))

    def _read_pins(self) -> dict[int, _Attachment]:
        """The links that are on an interface of this network namespace."""
        held = {}
        for path in self._pins.link_paths():
            link = Link.from_pin(path)
            index = link.fact("ifindex")  # 0 once the interface is gone
            mode: Mode = "native" if path.name.endswith("native") else "generic"
            attachment = _Attachment(link, index, mode)
            if attachment.pin_name == path.name and attached_program_id(index) == link.fact(
                "prog_id"
            ):
                held[index] = attachment
        return held

    def _pin(self, attachment: _Attachment) -> None:
        self._pins.replace(attachment.pin_name, attachment.link)

    def _take(
        self, interface: Interface, pinned: dict[int, _Attachment], undo: ExitStack
    ) -> _Attachment:
        held = pinned.get(interface.index)
        if interface.hardware_type not in _FRAMINGS:
            raise Unavailable(
                f'interface "{interface.name}" has a link type ({interface.hardware_type}) that '
                "the XDP program cannot parse: use `firewall: nftables`"
            )
        program = self._program(_FRAMINGS[interface.hardware_type])
        if held and held.mode in self._modes:
            try:
                if held.link.fact("prog_id") != program.fact("prog_id"):
                    held.link.swap(program)
                    self.displaced_any = True
            except OSError as error:
                raise _refusal(interface, held.mode, error) from None
            return held
        if held:  # an interface cannot be in both modes at once
            self._uncover(interface, pinned, undo)
            self._let_go(interface, held, undo)
        try:
            attachment = _attach(program, interface, self._modes)
        except _Covered:
            self._uncover(interface, pinned, undo)
            attachment = _attach(program, interface, self._modes)
        undo.callback(attachment.link.detach)
        return attachment

    def _uncover(self, lower: Interface, pinned: dict[int, _Attachment], undo: ExitStack) -> None:
        """Leaves the interfaces on top of this one. Those still wanted have their turn later."""
        for upper in [each for each in map(interface_at, pinned) if each.lies_on(lower)]:
            self._uncover(upper, pinned, undo)
            if held := pinned.pop(upper.index, None):
                self._let_go(upper, held, undo)

    def _let_go(self, interface: Interface, held: _Attachment, undo: ExitStack) -> None:
        program = self._program(_FRAMINGS[interface.hardware_type])
        held.link.detach()
        self.displaced_any = True
        undo.callback(lambda: self._pin(_attach(program, interface, (held.mode,))))


def _attach(program: Program, interface: Interface, modes: tuple[Mode, ...]) -> _Attachment:
    if other := attached_program_id(interface.index):
        raise Unavailable(
            f'interface "{interface.name}" already holds another XDP program '
            f"({describe_program(other)}): remove that, or use `firewall: nftables`"
        )
    for mode in modes:
        try:
            link = program.attach(interface.index, native=mode == "native")
        except OSError as error:
            refusal = _refusal(interface, mode, error)
        else:
            return _Attachment(link, interface.index, mode)
    raise refusal


def _is_present(interface: Interface) -> bool:
    with suppress(IpsError):
        return find_interface(interface.name) == interface
    return False


def describe_program(id: int) -> str:
    with suppress(OSError):  # only CAP_SYS_ADMIN may look
        if name := Program.from_id(id).name():
            return f"{name}, id {id}"
    return f"id {id}"


def _refusal(interface: Interface, mode: Mode, error: OSError) -> Unavailable:
    problem = f'cannot attach XDP to "{interface.name}" in {mode} mode: {error.strerror}'
    if isinstance(error, PermissionError):
        return NoPrivileges(f"{problem}; {NEEDS_PRIVILEGES}")
    if isinstance(error, FileExistsError):
        return _Covered(
            f'cannot attach XDP to "{interface.name}", because a bridge, bond or VLAN on top of it '
            "holds another XDP program: remove that, or use `firewall: nftables`"
        )
    other_way = "xdp_mode: generic" if mode == "native" else "firewall: nftables"
    return Unavailable(f"{problem}; try `{other_way}`")
