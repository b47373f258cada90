"""The keys of a jail that inspects packets."""

import re

from ips.languages.config import values
from ips.languages.config.node import Keys, Node, quoted
from ips.model.jail import GPU_MODES


def _variable(node: Node) -> str:
    """Snort's lists look like YAML's, so both are taken."""
    if isinstance(node.content, list):
        return f"[{','.join(map(_variable, node.items()))}]"
    return values.line_of_text(node)


def _variables(node: Node) -> tuple[tuple[str, str], ...]:
    from ips.languages.signatures.variables import variable_problem

    entries = {name.removeprefix("$"): entry for name, entry in node.entries().items()}
    given = {name: _variable(entry) for name, entry in entries.items()}
    for name, entry in entries.items():
        if not re.fullmatch(r"\w+", name):
            raise entry.error(f'{quoted(name)} cannot name a variable: use letters, digits and "_"')
        if problem := variable_problem(name, given):
            raise entry.error(problem)
    return tuple(given.items())


def _switches(node: Node) -> frozenset[int | str]:
    wanted = "a sid, or a class such as attempted-recon"
    names = (values.matching(it, r"[A-Za-z0-9_.-]{1,100}", wanted) for it in values.words(node))
    return frozenset(int(name) if name.isdigit() else name for name in names)


INSPECTION_KEYS: Keys = {
    "rules": ("rule_files", values.list_of(lambda node: str(values.path(node)))),
    "vars": ("variables", _variables),
    "disabled_rules": _switches,
    "alert_only": _switches,
    "trusted_proxies": values.networks,
    "portscan": values.boolean,
    "ban_unverified": values.boolean,
    "gpu": values.choice(*GPU_MODES),
    "max_flows": values.integer(1024, 2**26),
    "reassembly_memory": ("reassembly_bytes", values.size(2**20, 64 * 2**30)),
    "capture_memory": ("capture_bytes", values.size(2**20, 2 * 2**30)),
}
