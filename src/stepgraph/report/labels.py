"""Users' text and numbers, made fit for the little room that a picture or a cell has."""

import math
from typing import Any

from stepgraph.report.words import shown

_TYPED_LENGTH = 9
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def label(value: Any, room: int = 32) -> str:
    """Long ids often differ only at one end, so it is the middle that is left out."""
    if isinstance(value, str) and len(value) > 4 * room:
        value = value[: 2 * room] + value[-2 * room :]
    text = shown(value)
    return text if len(text) <= room else f"{text[: room // 2]}…{text[-((room - 1) // 2) :]}"


def in_full(value: float) -> str:
    """Less only the last digits of a float, which are those of rounding."""
    return f"{value:,}" if isinstance(value, int) else f"{value:,.12g}"


def number(value: float) -> str:
    """In full if it is an integer or as short as one that was typed, else to about four digits."""
    if isinstance(value, int) or len(in_full(value)) <= _TYPED_LENGTH:
        return in_full(value)
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def tick(value: float, reach: float) -> str:
    """As short as it can be without loss, on an axis that goes as far as `reach`."""
    if reach >= 1e4 and 1e3 <= abs(value) < 1e15:
        size, suffix = next(each for each in _SUFFIXES if abs(value) >= each[0])
        if math.isclose(round(value / size, 2), value / size):
            return f"{value / size:g}{suffix}"
    return in_full(value)


def duration(seconds: float) -> str:
    for size, unit in ((3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"), (1e-6, "µs")):
        if seconds >= size:
            return f"{number(float(f'{seconds / size:.3g}'))} {unit}"
    return f"{seconds * 1e9:.0f} ns" if seconds else "0 s"
