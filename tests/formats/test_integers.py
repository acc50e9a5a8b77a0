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
