"""The search for a ruleset's literals, on the best OpenCL device that there is."""

from collections.abc import Sequence
from pathlib import Path

from ips.dispatcher.automaton import build_automaton
from ips.dispatcher.opencl import Context
from ips.protocol.dispatcher import SlotLayout

# At the import, since the sandbox may not let it be read.
_SOURCE = Path(__file__).with_name("search.cl").read_bytes()
_GROUP_ITEMS = 128


class Search:
    """Holds the one copy of the tables. Raises IpsError."""

    def __init__(self, literals: Sequence[bytes], layout: SlotLayout) -> None:
        self._context, self._layout = Context(), layout
        self.device_name = self._context.device_name
        sizes = f"-DCELL_BYTES={layout.cell_bytes}u -DCELL_WORDS={layout.cell_words}u"
        self._program = self._context.build(_SOURCE, sizes)
        automaton = build_automaton(literals)
        self._tables = [self._context.constant(it) for it in (automaton.rows, automaton.endings)]

    def lane(self) -> "Lane":
        return Lane(self._context, self._program, self._tables, self._layout)


class Lane:
    """A queue of commands with buffers of its own, for one thread."""

    def __init__(
        self, context: Context, program: int, tables: list[int], layout: SlotLayout
    ) -> None:
        self._layout, self._queue = layout, context.queue()
        self._text = context.buffer(layout.text_bytes)
        self._cells = context.buffer(4 * layout.cell_words * self._cells_for(layout.text_bytes))
        self._kernel = context.kernel(program, "search", [*tables, self._text, self._cells])
        self._group_items = min(_GROUP_ITEMS, self._kernel.most_group_items)
        # Some drivers finish compiling at the first run, and again for a larger one.
        blank = memoryview(bytearray(layout.slot_bytes))
        for length in 1, layout.text_bytes:
            self._run(blank, length)

    def search(self, slot: memoryview) -> None:
        at = self._layout.length_offset
        if length := slot[at : at + 4].cast("I")[0]:
            self._run(slot, min(length, self._layout.text_bytes))

    def _cells_for(self, length: int) -> int:
        return -(-length // self._layout.cell_bytes)

    def _run(self, slot: memoryview, length: int) -> None:
        cells, start = self._cells_for(length), self._layout.cells_offset
        self._queue.write(self._text, slot[:length])
        self._queue.run(self._kernel, length, cells, self._group_items)
        self._queue.read(self._cells, slot[start : start + 4 * self._layout.cell_words * cells])
