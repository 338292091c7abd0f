import random

from hypothesis import given
from hypothesis import strategies as st

from tonewheel.device.tools.tagging.journal import apply_delta, make_delta

AUDIO = random.Random(0).randbytes(300_000)


@given(st.lists(st.tuples(st.integers(0, len(AUDIO)), st.integers(0, 200), st.integers(0, 5000))))
def test_any_edits_are_reversed_at_a_cost_that_follows_their_number(tmp_path_factory, edits):
    original, new, restored = (tmp_path_factory.getbasetemp() / name for name in "abc")
    edited = bytearray(AUDIO)
    for place, removed, added in edits:
        edited[place : place + removed] = bytes(added)
    original.write_bytes(AUDIO)
    new.write_bytes(edited)
    delta = make_delta(new, original)
    apply_delta(new, delta, restored)
    assert restored.read_bytes() == AUDIO
    assert len(delta) < 100 + 5000 * len(edits)
