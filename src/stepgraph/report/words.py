"""A result in words."""

from collections.abc import Sequence
from typing import Any

_PATH_ENDS = 10
_MOST_COUNTERS = 12
STOPS = {
    "oscillating": "Stopped: the state repeats, so it would never settle.",
    "capped": "Stopped at the limit on supersteps, before it was done.",
}


def plain(text: object) -> str:
    """With any character that a terminal might obey spelt out."""
    return "".join(mark if mark.isprintable() else repr(mark)[1:-1] for mark in str(text))


def shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return _path(value)
    return (
        "none" if value is None else f"{value:.15g}" if isinstance(value, float) else plain(value)
    )


def _path(ids: Sequence[object]) -> str:
    if len(ids) > 2 * _PATH_ENDS + 1:
        ids = [*ids[:_PATH_ENDS], f"({len(ids) - 2 * _PATH_ENDS:,} more)", *ids[-_PATH_ENDS:]]
    return " -> ".join(map(plain, ids)) or "none"


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def lines(summary: dict[str, Any], answers: Sequence[str]) -> list[str]:
    """How the input was read, and then the answer or, if there is none, how the run went."""
    size = (
        counted(summary["vertices"], "vertex", "vertices"),
        counted(summary["edges"], "edge", "edges"),
    )
    found = [f"Read {size[0]} and {size[1]} ({plain(summary['input'])})"]
    found += [f"{name}: {shown(summary[name])}" for name in answers]
    if not answers:
        counters = sorted(summary["counters"].items(), key=lambda counter: -counter[1])
        found += [f"supersteps: {summary['supersteps']}"] * (summary["supersteps"] > 1)
        found += [f"{plain(name)}: {count}" for name, count in counters[:_MOST_COUNTERS]]
    return [*found, *([STOPS[summary["stopped"]]] if summary["stopped"] in STOPS else [])]


def table(head: Any, rows: int) -> list[str]:
    """So many rows of a frame in columns, and a hint if it has more."""
    cells = [list(map(plain, head.columns)), *(list(map(shown, row)) for row in head.rows()[:rows])]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    found = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return ["", *found, *["(and more: write them all with -o FILE)"] * (len(head) > rows)]
