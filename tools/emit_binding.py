"""Writes the C source of the engine's cffi binding.

usage: emit_binding.py HEADER_FOLDER... OUTPUT

Python sees what the headers put between `/* python: begin */` and `/* python: end */`, so nothing
is declared twice. Inside those marks, the only directive allowed is `#define NAME INTEGER`.
"""

import contextlib
import io
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path

from cffi import FFI

EXPORTED = re.compile(r"/\* python: begin \*/(.*?)/\* python: end \*/", re.DOTALL)
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


def exported_declarations(folders: list[Path]) -> dict[str, str]:
    """By header, each after the headers that it includes."""
    texts = {
        str(path.relative_to(folder)): path.read_text()
        for folder in folders
        for path in sorted(folder.rglob("*.h"))
    }
    includes = {name: INCLUDE.findall(text) for name, text in texts.items()}
    ordered = TopologicalSorter(includes).static_order()
    sections = {name: "".join(EXPORTED.findall(texts.get(name, ""))) for name in ordered}
    return {name: section for name, section in sections.items() if section}


def main() -> None:
    declarations = exported_declarations([Path(folder) for folder in sys.argv[1:-1]])
    ffi = FFI()
    ffi.cdef("\n".join(declarations.values()))
    ffi.set_source("ips.engine._native", "".join(f'#include "{name}"\n' for name in declarations))
    with contextlib.redirect_stdout(io.StringIO()):
        ffi.emit_c_code(sys.argv[-1])


if __name__ == "__main__":
    main()
