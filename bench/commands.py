"""Times commands that read a log, leaving their start-up aside."""

import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from tests.lab import Lab

LOGHUB = Path(__file__).resolve().parents[2] / "shared/data/loghub/OpenSSH_2k.log"
FILE = "{file}"


class MissingLogError(Exception):
    pass


def loghub_lines() -> bytes:
    """2,000 lines of a real OpenSSH server, with Unix line ends, which every peer can read."""
    if not LOGHUB.exists():
        raise MissingLogError(f"{LOGHUB} is missing: it is from github.com/logpai/loghub")
    return b"".join(line + b"\n" for line in LOGHUB.read_bytes().splitlines())


def _seconds(lab: Lab, words: Sequence[object], log: Path) -> float:
    with log.open("rb") as stdin:
        started = time.perf_counter()
        lab.run(
            *(log if word == FILE else word for word in words),
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            timeout=None,  # waiting with one polls, in steps of up to 50 ms
        )
        return time.perf_counter() - started


def ns_per_line(lab: Lab, words: Sequence[object], log: Path, runs: int = 1) -> float:
    """The log is standard input, and stands for FILE in `words`.

    Start-up is a run over the first line alone. Where it is as long as the work, its jitter would
    swamp the result: then it is the median of several `runs`.
    """
    content = log.read_bytes()
    first = log.with_suffix(".first")
    first.write_bytes(content[: content.index(b"\n") + 1])
    work = median(_seconds(lab, words, log) - _seconds(lab, words, first) for _ in range(runs))
    return work * 1e9 / (content.count(b"\n") - 1)


def expect_failures(lab: Lab, words: Sequence[object], log: Path, failures: int) -> None:
    """A quick wrong answer must not pass for a result."""
    totals = json.loads(lab.run(*(log if w == FILE else w for w in words), "--json").stdout)
    if totals["failures"] != failures:
        raise SystemExit(f"{words}: {totals['failures']} failures, where {failures} are")
