"""Builds the benchmarks' C programs, and reads what a process has used."""

import os
import re
import subprocess
from pathlib import Path

from fipsring import INCLUDE_DIR, LIBRARY_DIR


def compile_program(source: Path, folder: Path) -> Path:
    program = folder / source.stem
    ring = [f"-I{INCLUDE_DIR}", f"-L{LIBRARY_DIR}", f"-Wl,-rpath,{LIBRARY_DIR}", "-lfipsring"]
    flags = ["-std=c11", "-O2", "-Wall", "-Wextra", "-D_GNU_SOURCE"]
    subprocess.run(["cc", *flags, source, *ring, "-o", program], check=True)
    return program


def cpu_seconds(pid: int) -> float:
    """In clock ticks' steps, with the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def machine_cpu_seconds() -> float:
    """All but the idle time, of all cores."""
    user, nice, system, _, _, *others = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + sum(others)) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, field: str = "VmRSS") -> float:
    """`VmHWM` is the peak."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0
