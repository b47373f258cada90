"""usage: python -m bench [NAME...]

Runs the named benchmarks, or all. A missed target is reported; a wrong result is an error.
"""

import os
import pkgutil
import platform
import re
import sys
import time
from importlib import import_module
from pathlib import Path

from bench.commands import MissingLogError
from bench.results import Target


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Linux {platform.release()}"


def main(wanted: list[str]) -> int:
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    modules = {m.name: import_module(f"bench.{m.name}") for m in found if m.name != "__main__"}
    benchmarks = {name: module for name, module in modules.items() if hasattr(module, "measure")}
    if unknown := set(wanted) - benchmarks.keys():
        sys.exit(f"no benchmark {', '.join(unknown)}; there are: {', '.join(benchmarks)}")
    print(f"{_machine()}. Each figure is a median, with its least and greatest.")
    targets = []
    for name in wanted or benchmarks:
        started = time.monotonic()
        print(f"\n== {name}: {(benchmarks[name].__doc__ or '').splitlines()[0]}", flush=True)
        try:
            for result in benchmarks[name].measure():
                print(result if isinstance(result, str) else f"  {result}", flush=True)
                if isinstance(result, Target):
                    targets.append((name, result))
        except MissingLogError as error:
            print(f"SKIPPED: {error}")
        print(f"({time.monotonic() - started:.0f} s)")
    print(f"\n{sum(target.met for _, target in targets)} of {len(targets)} targets met")
    for name, target in targets:
        if not target.met:
            print(f"  {name}: {target}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
