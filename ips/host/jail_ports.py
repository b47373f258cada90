"""Fits the ports that jails close to where this host's services listen."""

import re
from dataclasses import replace
from glob import glob
from pathlib import Path

from ips.host.ssh_ports import ssh_ports, text_of
from ips.model.config import Config
from ips.model.jail import Jail, PortRange
from ips.model.sparing import sparing


def with_host_ports(config: Config) -> Config:
    """It may be applied again to its own result, to follow a service that has moved."""
    jails = {name: _with_service_ports(jail) for name, jail in config.jails.items()}
    jails = _with_published_ports(jails)
    spares_ssh = any(jail.spare_ssh for jail in jails.values())
    ssh = ssh_ports() if spares_ssh or config.fleet else frozenset()
    if spares_ssh:
        jails = sparing(jails, ssh)
    fleet = config.fleet and replace(config.fleet, ssh_ports=ssh)
    return replace(config, jails=jails, fleet=fleet)


def _with_service_ports(jail: Jail) -> Jail:
    closed = jail.policy.ports
    if not jail.ports_from or not closed or jail.policy.only_watches:
        return jail
    found = {
        PortRange(setting.protocol, int(port), int(port))
        for setting in jail.ports_from
        for path in glob(setting.glob, recursive=True)
        for port in re.findall(setting.regex, text_of(Path(path)), re.MULTILINE)
        if port.isdecimal() and 0 < int(port) < 2**16
    }
    return _closing_too(jail, found)


def _with_published_ports(jails: dict[str, Jail]) -> dict[str, Jail]:
    """A packet is dropped before its port is translated to the container's."""
    narrow = [jail for jail in jails.values() if jail.policy.ports and jail.containers]
    if not narrow:
        return jails
    from ips.host.containers import list_containers

    containers = list_containers().containers
    for jail in narrow:
        found = {
            replace(closed, first=port.outside, last=port.outside)
            for container in containers
            if any(map(container.fits, jail.containers))
            for port in container.ports
            for closed in jail.policy.ports
            if closed.holds(port.protocol, port.inside)
        }
        jails[jail.name] = _closing_too(jail, found)
    return jails


def _closing_too(jail: Jail, found: set[PortRange]) -> Jail:
    closed = jail.policy.ports
    added = {new for new in found if not any(old.holds(new.protocol, new.first) for old in closed)}
    return replace(jail, policy=replace(jail.policy, ports=tuple(sorted({*closed, *added}))))
