"""The `defaults` and `jails` sections.

A jail's own key wins over the built-in jail that it uses, and that wins over `defaults`.
"""

from collections.abc import Collection
from dataclasses import replace

from ips.base.units import format_duration
from ips.languages.config import values
from ips.languages.config.builtin import builtin_names, builtin_settings
from ips.languages.config.filters import dialect_keys, drop_overridden
from ips.languages.config.jail import JAIL_KEYS, Settings, build_jail
from ips.languages.config.node import Keys, Node, read_keys, unknown
from ips.languages.config.policy import POLICY_KEYS
from ips.model.jail import ALL_JAILS, Jail
from ips.model.service import Service
from ips.model.source import ContainerSpec, PacketSpec, RingSpec, SyslogSpec
from ips.model.sparing import passed_on

MAX_JAILS = 500
RESERVED_NAMES = {"manual": "bans by hand", "blocklist": "blocklist entries"}


def read_defaults(node: Node, actions: Collection[str]) -> Settings:
    return read_keys(node, {**POLICY_KEYS, **_action_keys(actions)})


def read_jails(node: Node, defaults: Settings, actions: Collection[str]) -> dict[str, Jail]:
    keys: Keys = {"use": _builtin, "enabled": values.boolean, **JAIL_KEYS, **_action_keys(actions)}
    jails: dict[str, Jail] = {}
    sockets: dict[str, SyslogSpec] = {}
    entries = node.entries("jail")
    for name, entry in entries.items():
        if values.name(entry, name) in RESERVED_NAMES:
            raise entry.error(f"that name is kept for {RESERVED_NAMES[name]}: choose another")
        own = read_keys(entry, {**keys, **dialect_keys(entry)})
        if not own.pop("enabled", True):
            continue
        if len(jails) == MAX_JAILS:
            raise entry.error(f"more than {MAX_JAILS} jails")
        base = own.pop("use", {})
        drop_overridden(base, own)
        if "sources" in own:
            base.pop("usual_sources", None)
            base["service"] = replace(base.get("service", Service()), images=())
        if "ports" in own:  # the operator has said what this jail closes
            base |= {"spare_ssh": False, "ports_from": ()}
        jails[name] = build_jail(name, defaults | base | own)
        _check_jail(jails[name], entry)
        _check_sockets(jails[name], entry, sockets)
        _check_counted_jails(jails[name], entry, entries)
    return passed_on(jails)


def _check_counted_jails(jail: Jail, node: Node, names: Collection[str]) -> None:
    for name in () if jail.counts_bans_of == ALL_JAILS else jail.counts_bans_of:
        if name == jail.name:
            raise node.error("counts_bans_of: a jail cannot count its own bans")
        if name not in names and name != "manual":
            raise node.error(f"counts_bans_of: {unknown('jail', name, names)}")


def _builtin(node: Node) -> Settings:
    name = node.text("the name of a built-in jail")
    if name not in (names := builtin_names()):
        raise node.error(unknown("built-in jail", name, names))
    return builtin_settings(name)


def _action_keys(actions: Collection[str]) -> Keys:
    def action(node: Node) -> str:
        name = node.text("the name of an action")
        if name not in actions:
            raise node.error(unknown("action", name, actions))
        return name

    return {"actions": values.list_of(action)}


def _check_inspection(jail: Jail, node: Node) -> None:
    takes_packets = any(isinstance(source, PacketSpec) for source in jail.sources)
    if takes_packets and not jail.inspection:
        raise node.error('a `packets` source needs "rules", or `use: portscan`')
    if jail.inspection and jail.sources and not takes_packets:
        raise node.error("inspects packets, and so needs a source such as {packets: eth0}")
    if jail.inspection.gpu != "never" and not jail.inspection.rule_files:
        raise node.error('"gpu" searches for the patterns of "rules", and this jail has none')
    if any(isinstance(source, PacketSpec) for source in jail.usual_sources):
        raise node.error('usual_sources: `packets` belongs in "sources"')


def _check_filter(jail: Jail, node: Node) -> None:
    if jail.counts_bans_of and not jail.sources:
        return
    takes_binary_records = any(isinstance(source, RingSpec) for source in jail.sources)
    if "failregex" not in node.entries() and not jail.filter.rules and jail.name in builtin_names():
        raise node.error(f'has no "failregex": for the built-in jail, add `use: {jail.name}`')
    if not jail.filter.rules and not takes_binary_records:
        raise node.error('needs a "failregex", or "use" with a name from `ips jails`')


def _check_jail(jail: Jail, node: Node) -> None:
    _check_inspection(jail, node)
    if any(isinstance(source, ContainerSpec) for source in jail.usual_sources):
        raise node.error('usual_sources: `container` belongs in "sources", or in "service: images"')
    if not jail.inspection or not all(isinstance(source, PacketSpec) for source in jail.sources):
        _check_filter(jail, node)
    network_ban = jail.policy.network_ban
    if network_ban and network_ban.ipv6_prefix >= jail.ipv6_prefix:
        raise node.error(
            f"network_ban: ipv6_prefix is {network_ban.ipv6_prefix}, and must be less than "
            f"a client's, which is {jail.ipv6_prefix}"
        )
    bantime, escalation = jail.policy.bantime, jail.policy.escalation
    if bantime and escalation and escalation.maximum and escalation.maximum < bantime:
        raise node.error(
            f"escalation: maximum is {format_duration(escalation.maximum)}, less than the bantime "
            f"of {format_duration(bantime)}: raise it, or set `escalation: false`"
        )


def _check_sockets(jail: Jail, node: Node, sockets: dict[str, SyslogSpec]) -> None:
    for source in jail.sources:
        if isinstance(source, SyslogSpec) and sockets.setdefault(source.path, source) != source:
            raise node.error(f"sources: {source.path} stands above with other permissions")
