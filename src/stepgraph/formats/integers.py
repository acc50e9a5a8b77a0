"""Text that holds nothing but plain integers, as most large graphs do.

A general parser must also be asked whether a field was `007` or `+7`, which are not the id 7. One
pass that takes eight digits at a time settles both, in a fraction of the time.
"""

from typing import Any, NamedTuple

import numpy as np

from stepgraph.native import Span, kernel
from stepgraph.native.primitives import address_of, span_at, trailing_zeros

BLANK = 0x80
"""Added to the gap that follows a field with nothing in it."""
_WORTH_COMPILING = 1 << 16
_NOT_PLAIN, _TOO_WIDE = -1, -2
_EACH_BYTE = 0x0101010101010101
_POWERS = tuple(10**digits for digits in range(9))


class Fields(NamedTuple):
    values: Span
    gaps: Span
    """The byte after each field. A carriage return before a line feed is passed over."""


def parse(data: bytes, gaps: bytes) -> Fields | None:
    """The fields of some lines, cut at any of `gaps`, unless one is not a plain integer."""
    if len(data) < _WORTH_COMPILING:
        return None
    is_gap = np.zeros(256, np.bool_)
    is_gap[list(gaps + b"\n")] = True
    # The kernel reads whole words, so it needs a margin.
    text = np.frombuffer(data + (b"" if data.endswith(b"\n") else b"\n") + bytes(8), np.uint8)[:-8]
    after = np.empty(len(text), np.uint8)
    for dtype in (np.int32, np.int64):
        values = np.empty(len(text), dtype)
        count = _parse(text, is_gap, values, after, np.iinfo(dtype).max)
        if count != _TOO_WIDE:
            break
    return None if count < 0 else Fields(values[:count], after[:count])


def _digits_at(text: Span, position: int) -> tuple[Any, Any]:
    """How many digits start here, up to eight, and their value."""
    word = span_at(np.int64, address_of(text) + position, 1)[0] ^ (0x30 * _EACH_BYTE)
    others = (((word & (0x7F * _EACH_BYTE)) + 0x76 * _EACH_BYTE) | word) & (_EACH_BYTE << 7)
    count = trailing_zeros(others) >> 3
    word = word << (64 - 8 * count) if count else 0
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
    return count, (word * 10000 + (word >> 32)) & 0xFFFFFFFF


@kernel
def _parse(text: Span, is_gap: Span, values: Span, after: Span, greatest: int) -> int:
    position, count, largest = 0, 0, 0
    while position < len(text):
        sign = 1
        if text[position] == 45:  # -
            sign, position = -1, position + 1
        start, (digits, value) = position, _digits_at(text, position)
        position += digits
        while digits == 8:
            digits, more = _digits_at(text, position)
            value, position = value * _POWERS[digits] + more, position + digits
            if position - start > 18:
                return _NOT_PLAIN
        length = position - start
        if (text[start] == 48 and length > 1) or (sign < 0 and value == 0):  # 007 or -0
            return _NOT_PLAIN
        if text[position] == 13 and text[position + 1] == 10:
            position += 1
        if not is_gap[text[position]]:
            return _NOT_PLAIN
        values[count], after[count] = sign * value, text[position] | (0 if length else BLANK)
        position, count, largest = position + 1, count + 1, max(largest, value)
    return count if largest <= greatest else _TOO_WIDE
