import re
from pathlib import Path

import pytest

from ips.config import actions, inspection, jail, loader, policy, sources

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "configuration.md").read_text() + (DOCS / "actions.md").read_text()


@pytest.mark.parametrize(
    "example", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL), ids=lambda text: text[:12]
)
def test_example_loads(load, example):
    assert load(example).origins


def test_every_key_is_in_the_manual():
    keys = {
        key
        for module in (actions, inspection, jail, loader, policy, sources)
        for name, table in vars(module).items()
        if name.endswith("_KEYS")
        for key in table
    }
    assert {"maxretry", "workers", "digest"} <= keys
    assert [key for key in keys if not re.search(rf"[`{{]{key}[`:]", MANUAL)] == []
