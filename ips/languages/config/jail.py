"""One jail, from its settings. Built-in jails and the config's have the same keys."""

from dataclasses import fields, replace
from typing import Any

from ips.languages.config import values
from ips.languages.config.filters import FILTER_KEYS
from ips.languages.config.inspection import INSPECTION_KEYS
from ips.languages.config.node import Keys
from ips.languages.config.policy import POLICY_KEYS
from ips.languages.config.ports import read_port_setting
from ips.languages.config.service import read_service
from ips.languages.config.sources import read_source
from ips.model.jail import BanPolicy, Filter, Inspection, Jail
from ips.model.source import PacketSpec

Settings = dict[str, Any]  # only what was written, so that layers can be laid over each other


# A value goes to the field of its name in Filter, Inspection, BanPolicy or Jail.
JAIL_KEYS: Keys = {
    **FILTER_KEYS,
    **INSPECTION_KEYS,
    **POLICY_KEYS,
    "sources": values.list_of(read_source),
    "usual_sources": values.list_of(read_source),
    "service": read_service,
    "counts_bans_of": lambda node: tuple(dict.fromkeys(map(values.name, values.words(node)))),
    "ports_from": values.list_of(read_port_setting),
    "spare_ssh": values.boolean,
    "description": values.prose,
    "checked": values.prose,
    "warning": values.prose,
}


def build_jail(name: str, settings: Settings) -> Jail:
    rest = dict(settings)
    log_filter = Filter(**_take(rest, Filter))
    policy = BanPolicy(**_take(rest, BanPolicy))
    inspection = Inspection(**_take(rest, Inspection))
    if policy.only_watches:  # another host's jail of this name would enforce its bans
        rest.setdefault("share_bans", False)
    rest["sources"] = tuple(
        replace(source, jail=name) if isinstance(source, PacketSpec) else source
        for source in rest.get("sources", ())
    )
    return Jail(name, filter=log_filter, inspection=inspection, policy=policy, **rest)


def _take(settings: Settings, model: type[Filter | Inspection | BanPolicy]) -> Settings:
    return {f.name: settings.pop(f.name) for f in fields(model) if f.name in settings}
