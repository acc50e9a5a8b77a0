import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepgraph.formats import integers

numbers = st.integers(-(10**19), 10**19).map(str) | st.integers(0, 10**9).map(str)
fields = numbers | numbers | st.text("0123456789-+.: /\r°", max_size=4)


@settings(max_examples=1500)
@given(st.lists(st.tuples(fields, st.sampled_from([",", "\n", "\r\n"])), min_size=1, max_size=4))
def test_it_reads_plain_integers_and_nothing_else(pairs):
    text = "".join(field + gap for field, gap in pairs)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(integers, "_WORTH_COMPILING", 0)
        found = integers.parse(text.encode(), b",")
    lines = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    expected = re.findall(r"([^,\n]*)([,\n])", lines)
    if all(re.fullmatch(r"|0|-?[1-9][0-9]{0,17}", field) for field, _ in expected):
        assert found.values.tolist() == [int(field or 0) for field, _ in expected]
        assert found.gaps.tolist() == [
            ord(gap) + integers.BLANK * (not field) for field, gap in expected
        ]
    else:
        assert found is None


@pytest.mark.usefixtures("small_blocks")
def test_whatever_is_accepted_is_spelt_exactly_as_python_spells_it():
    chance, accepted = random.Random(0), 0
    marks = [",", "\n", "\r\n"] * 4 + [*"-0\r/:µ"]
    for _ in range(3000):
        digits = (str(chance.randrange(10 ** chance.randint(0, 20))) for _ in range(3))
        text = "".join(chance.choice(["", word]) + chance.choice(marks) for word in digits) + "\n"
        if fields := integers.parse(text.encode(), b","):
            pairs = zip(*fields, strict=True)
            found = ["" if gap >= integers.BLANK else str(value) for value, gap in pairs]
            assert found == re.split(r",|\r?\n", text)[:-1]
            accepted += 1
    assert accepted > 500
