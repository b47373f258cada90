"""Where banned clients are dropped and how, and where they can still get in."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from pyroute2 import IPRoute

from ips.doctor.finding import Finding, ok, problem, warning
from ips.doctor.subject import Subject
from ips.engine.firewall.bpf import Link, attached_program_id
from ips.errors import IpsError
from ips.firewall.interfaces import find_interface
from ips.firewall.model import may_fall_back
from ips.firewall.xdp.links import describe_program
from ips.firewall.xdp.pins import Pins
from ips.host.interfaces import Topology, read_topology

_IFF_UP = 1
_STACKED_KINDS = ("vlan", "macvlan", "ipvlan")
_LISTED = 8


@dataclass(frozen=True)
class _Link:
    is_up: bool
    fed_by: list[int]  # a VLAN's parent; a bond's or bridge's members


def check_driver_modes(subject: Subject) -> Iterator[Finding]:
    if subject.status is None:
        yield from _foreign_programs(subject)
        return
    for name, mode in subject.status["interfaces"].items():
        if mode == "native" or mode in (subject.settings.xdp_mode, subject.settings.firewall):
            yield ok(f"{name} drops in {mode} mode")
        elif mode == "generic":
            yield warning(
                f"{name} drops in generic mode, after the kernel has built each packet",
                f"That works, and costs more in a flood. Its driver (`ethtool -i {name}`) refused "
                "native XDP: it may want a smaller MTU, spare queues, or LRO off.",
            )
        else:
            yield warning(
                f"{name} drops with nftables: {subject.status['firewall']['reason']}",
                "That works, and costs more in a flood. Remove the cause and restart the daemon, "
                "or set `firewall: nftables`.",
            )


def _foreign_programs(subject: Subject) -> Iterator[Finding]:
    config = subject.settings
    if config.firewall == "nftables":
        return
    ours = {
        Link.from_pin(path).fact("prog_id") for path in Pins(subject.locations.pin_dir).link_paths()
    }
    level = warning if may_fall_back(config.firewall, config.xdp_mode) else problem
    for name, index in _wanted(subject, read_topology()).items():
        if (program := attached_program_id(index)) and program not in ours:
            yield level(
                f"{name} holds another XDP program ({describe_program(program)})",
                "Remove that, or set `firewall: nftables`.",
            )


def check_interfaces(subject: Subject) -> Iterator[Finding]:
    if subject.config is None and subject.status is None:
        return
    if subject.settings.interfaces == ():
        yield ok("none, as the config says: bans are reported, and drop nothing")
        return
    backend = subject.status["firewall"]["backend"] if subject.status else subject.settings.firewall
    # nftables meets a packet only on the topmost interface.
    topology, links = read_topology(), _read_links(with_stacking=backend != "nftables")
    for name in subject.settings.interfaces or ():
        try:
            find_interface(name)
        except IpsError as error:
            yield problem(str(error), "Create it, or take it out of `interfaces`.")
    chosen = _wanted(subject, topology)
    if chosen:
        yield ok(f"{', '.join(chosen)} {'protected' if subject.status else 'will be protected'}")
    else:
        yield problem("none is protected, so bans drop nothing", "Name some in `interfaces`.")
    exposed = {
        name: address
        for address, name in topology.addresses.items()
        if not (address.is_loopback or address.is_link_local or name == "lo")
        and (index := topology.interfaces[name]) in links
        and links[index].is_up
        and not _is_covered(index, links, set(chosen.values()))
    }
    for name in sorted(exposed.keys() & topology.default_route_interfaces):
        yield problem(
            f"{name} has a default route and is not protected: banned clients get in there",
            f"Set `interfaces: [{', '.join([*chosen, name])}]`, and run `ips reload`.",
        )
        del exposed[name]
    if others := [f"{name} ({address})" for name, address in sorted(exposed.items())]:
        more = f", and {len(others) - _LISTED} more" if len(others) > _LISTED else ""
        yield warning(
            f"not protected: {', '.join(others[:_LISTED])}{more}",
            "Add to `interfaces` those on which strangers arrive. A container's bridge or a "
            "management network needs none.",
        )


def _wanted(subject: Subject, topology: Topology) -> dict[str, int]:
    """Those that the daemon protects, or would, and that exist."""
    names = subject.status["interfaces"] if subject.status else subject.settings.interfaces
    found = {}
    for name in topology.default_route_interfaces if names is None else names:
        with suppress(IpsError):
            interface = find_interface(name)
            found[interface.name] = interface.index
    return found


def _read_links(with_stacking: bool) -> dict[int, _Link]:
    with IPRoute(groups=0) as netlink:
        entries = list(netlink.link("dump"))
    links = {entry["index"]: _Link(bool(entry["flags"] & _IFF_UP), []) for entry in entries}
    for entry in entries if with_stacking else ():
        if (master := entry.get("master")) in links:
            links[master].fed_by.append(entry["index"])
        if entry.get(("linkinfo", "kind")) in _STACKED_KINDS and entry.get("link_netnsid") is None:
            links[entry["index"]].fed_by.append(entry.get("link"))
    return links


def _is_covered(index: int, links: dict[int, _Link], protected: set[int]) -> bool:
    if index in protected:
        return True
    below = links[index].fed_by if index in links else []
    return bool(below) and all(_is_covered(lower, links, protected) for lower in below)
