"""Which format an input is in: by its first bytes, its name, or the shape of its lines."""

import re
from collections.abc import Sequence

from stepgraph.errors import InputError
from stepgraph.formats.cells import NUMBER
from stepgraph.formats.reader import Source
from stepgraph.formats.registry import FORMATS, SG_MAGIC, Format, by_suffix
from stepgraph.formats.text import Head

_SAMPLE_LINES = 500
_SAMPLE_FILES = 8
_COMMA_LIST = re.compile(r"\d+(\t[\d,]*)?")
"""A line such as `1<TAB>2,3,4`, as Hadoop jobs write them."""


def detect(sources: Sequence[Source], nodes: bool) -> Format:
    """The format of an input's files. A node table can only be in a format of tables."""
    first = sources[0]
    candidates = [format for format in FORMATS.values() if format.table_writer or not nodes]
    with first.open() as stream:
        start = stream.read(8)
    for format in candidates:
        if format.magic and start.startswith(format.magic):
            return format
    if start == SG_MAGIC:
        raise InputError(f"{first.name} is in stepgraph's own form: give --format sg")
    named = by_suffix(first.name)
    if named and named.name not in ("csv", "tsv"):
        return named
    head = Head.of(first)
    if b"\0" in head.data:
        raise InputError(f"{first.name} is not in a format that can be read: save it as CSV")
    text = "\n".join(line for line in head.lines if not line.startswith("#")).lstrip()
    for format in candidates:
        if format.signature and re.match(format.signature, text):
            return format
    lines = head.content[:_SAMPLE_LINES]
    if nodes:
        return FORMATS["csv"]
    if len(sources) == 1 and _is_triangle(lines):
        return FORMATS["triangle"]
    for source in sources[1:_SAMPLE_FILES]:
        lines += Head.of(source).content[: max(_SAMPLE_LINES - len(lines), 0)]
    fitting = ["csv"] if named else _by_shape([line.split() for line in lines])
    if len(fitting) > 1:
        choices = " or ".join(f"--format {name}" for name in fitting)
        raise InputError(f"{first.name} fits more than one format: say which with {choices}")
    return FORMATS[fitting[0]]


def _is_triangle(lines: list[str]) -> bool:
    """Whether it starts as one, so that a later short row is an error and not another format."""
    for separators, least in ((r"[^\s;]+", 1), (r"[^\s,]+", 3)):
        rows = [re.findall(separators, line) for line in lines[:3]]
        shaped = all(len(row) == count for count, row in enumerate(rows, 1))
        numeric = all(NUMBER.fullmatch(cell) for row in rows for cell in row)
        lone_pair = len(rows) < 3 and any("," in line or ";" in line for line in lines)
        if len(rows) >= least and shaped and numeric and not lone_pair:
            return True
    return False


def _by_shape(rows: list[list[str]]) -> list[str]:
    """The formats that lines of bare words could be in."""
    words = [word for row in rows for word in row[1:]]
    if "," in "".join(words) and all(_COMMA_LIST.fullmatch("\t".join(row)) for row in rows):
        return ["adjacency"]
    pairs = all(re.fullmatch(r"[^:]+:[-+.\deE]+", word) for word in words)
    if words and pairs and not any(":" in row[0] for row in rows):
        return ["adjacency"] if {len(row) for row in rows} != {2} else ["csv", "adjacency"]
    numeric = all(NUMBER.fullmatch(word) and "," not in word for row in rows for word in row)
    widths = {len(row) for row in rows}
    if not numeric or widths in ({2}, {3}, set()) or len({row[0] for row in rows}) < len(rows):
        return ["csv"]
    fitting = ["csv"] if max(widths) == 3 or len(widths) == 1 else []
    if not any("." in word for word in words):
        fitting.append("adjacency")
    if all(width % 2 == 0 for width in widths):
        fitting.append("giraph-adjacency")
    return fitting or ["csv"]
