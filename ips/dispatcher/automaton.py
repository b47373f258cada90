"""The automaton that search.cl walks: a tree of the literals' bytes, in lower case.

The device starts a walk at every byte of the text, so it needs no links for failing back, and the
table grows with the literals' bytes alone. Each state is a row. The row for its next byte lies at
its base plus that byte, and belongs to it if it names it as its parent. The first row is the root.
"""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

_NOBODY = 2**32 - 1


@dataclass(frozen=True)
class Automaton:
    rows: bytes  # four words each: parent, base, and the first and the end of its `endings`
    endings: bytes  # a word each: the number of a literal that is complete at a state


def build_automaton(literals: Sequence[bytes]) -> Automaton:
    children: list[dict[int, int]] = [{}]
    complete: dict[int, list[int]] = defaultdict(list)
    for number, literal in enumerate(literals):
        state = 0
        for byte in literal.lower():
            state = children[state].setdefault(byte, len(children))
            if state == len(children):
                children.append({})
        complete[state].append(number)

    bases = _interlock(children)
    places, parents = [0] * len(children), [_NOBODY] * len(children)
    rows, endings = array("I", [_NOBODY, 0, 0, 0]) * (max(bases) + 256), array("I")
    for state, base in enumerate(bases):  # a parent comes before its children
        for byte, child in children[state].items():
            places[child], parents[child] = base + byte, places[state]
        first = len(endings)
        endings.extend(complete.get(state, ()))
        at = 4 * places[state]
        rows[at : at + 4] = array("I", [parents[state], base, first, len(endings)])
    return Automaton(rows.tobytes(), endings.tobytes())


def _interlock(children: list[dict[int, int]]) -> list[int]:
    """A base for each state, at which its children fall on free rows. The widest choose first."""
    bases, taken = [0] * len(children), bytearray(b"\1" * 256)  # so that no base is below 0
    width = place = 0
    for state in sorted(range(len(children)), key=lambda state: -len(children[state])):
        if not (steps := list(children[state])):
            break
        if len(steps) != width:  # narrower ones may fit the gaps that were passed over
            width, place = len(steps), 0
        while True:
            taken.extend(bytes(max(0, place + 1024 - len(taken))))
            if (free := taken.find(0, place + 1, place + 512)) < 0:
                place += 511
                continue
            place, base = free, free - steps[0]
            if not any(taken[base + step] for step in steps):
                break
        bases[state] = base
        for step in steps:
            taken[base + step] = 1
    return bases
