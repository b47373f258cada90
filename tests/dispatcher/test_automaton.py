"""The tables, walked as search.cl walks them, against a search that tries every place."""

from hypothesis import given
from hypothesis import strategies as st

from ips.dispatcher.automaton import build_automaton


def walk(automaton, text):
    rows, endings = (memoryview(it).cast("I") for it in (automaton.rows, automaton.endings))
    for start in range(len(text)):
        state = 0
        for byte in text[start:].lower():
            following = rows[4 * state + 1] + byte
            parent, _, first, end = rows[4 * following : 4 * following + 4]
            if parent != state:
                break
            state = following
            yield from ((number, start) for number in endings[first:end])


def naive(literals, text):
    return [
        (number, start)
        for number, literal in enumerate(literals)
        for start in range(len(text))
        if text.lower().startswith(literal.lower(), start)
    ]


FEW_LETTERS = st.lists(st.sampled_from(b"aAb\0\xff@["), min_size=1, max_size=6).map(bytes)
LITERALS = st.lists(FEW_LETTERS | st.binary(min_size=1, max_size=32), min_size=1, max_size=40)


@given(LITERALS, st.data())
def test_every_literal_is_found_wherever_it_starts(literals, data):
    text = b"".join(data.draw(st.lists(st.sampled_from(literals) | FEW_LETTERS, min_size=1)))
    assert sorted(walk(build_automaton(literals), text)) == naive(literals, text)


def test_states_that_have_every_byte_as_a_child_still_fit():
    literals = [bytes([first, second]) for first in range(0, 256, 9) for second in range(256)]
    text = bytes(range(256))
    assert sorted(walk(build_automaton(literals), text)) == naive(literals, text)
