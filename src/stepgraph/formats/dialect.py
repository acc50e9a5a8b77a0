"""How a delimited file is laid out, learnt from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

from stepgraph.formats.cells import NUMBER, PLAIN_INTEGER
from stepgraph.formats.header import (
    Header,
    Sample,
    find_header,
    is_comment,
    known_header,
    require_data,
)
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.roles import Roles
from stepgraph.formats.text import MAX_LINE_BYTES, Head

SPACES = " "
"""As a separator, any run of spaces and tabs."""

_SEPARATORS = ("\t", ";", ",", "|", SPACES)
_SAMPLE_LINES = 1000

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: Header
    width: int
    """The number of fields in a line, with any blank ones after the last column."""
    sample: dict[str, list[str]]
    """The first cells of each column."""
    comments: str = "#"
    """The characters that start a comment line."""
    hash_starts_id: bool = False
    """Whether a full row that starts like `#tag` is data, rather than a comment."""
    multiline: bool = False
    """Whether a quoted field was seen to hold a line break."""
    floated: str | None = None
    """An id column that pandas wrote as `1.0`, as it does to integers with a blank."""

    @classmethod
    def spaced(cls, names: tuple[str, ...], roles: Roles, lines: list[str], comments: str) -> Self:
        """The dialect of a format that fixes its own columns."""
        rows = [line.split() for line in lines[:_SAMPLE_LINES] if line[0] not in comments]
        header = Header(names, roles, 0, False)
        return cls(SPACES, header, len(names), _sample(names, rows), comments)


def find_dialect(
    head: Head, options: ReadOptions, nodes: bool, file: str, like: Dialect | None = None
) -> Dialect:
    """`like` is the dialect of an earlier file, which holds unless this one has a header."""
    comments = next((n for n, line in enumerate(head.lines) if line[:1] not in "#%"), 0)
    lines = head.lines[: comments + _SAMPLE_LINES]
    separators = _separators(lines)
    if hint := re.fullmatch(r'"?sep=([\t;,|])"?', lines[0]):  # Excel's
        separators, lines = [hint[1]], ["", *lines[1:]]
    for separator in separators:
        rows, starts = _split(lines, separator)
        if header := known_header(rows, options, nodes):
            break
    else:
        separator = like.separator if like else separators[0]
        rows, starts = _split(lines, separator)
    rows, hash_starts_id = _without_comments(rows, header)
    if header is None and like is not None:
        start = next((index for index, row in enumerate(rows) if any(row)), len(rows))
        if like.header.written and start < len(rows):
            require_data(rows, start, nodes, file)
        header = replace(like.header, start=start, written=False)
    header = header or find_header(rows, options, nodes, file)
    data = [row for row in rows[header.start :] if any(row)]
    if header.written and len(header.names) == 1 and separator == SPACES:
        separator, data = ",", [[" ".join(row)] for row in data]  # A lone column may hold spaces.
    sample = _sample(header.names, data)
    multiline = len(lines) - starts[header.start] > len(rows) - header.start
    return Dialect(
        separator,
        replace(header, start=starts[header.start]),
        width=max(len(header.names), len(data[0]) if data else 0),
        sample=sample,
        comments="" if multiline else "#" if hash_starts_id else "#%",
        hash_starts_id=hash_starts_id,
        multiline=multiline,
        floated=_floated(sample, header.roles, head.complete and len(lines) == len(head.lines)),
    )


def _split(lines: list[str], separator: str) -> tuple[Sample, list[int]]:
    """The rows, and the line on which each starts, with one more for the end."""

    def prepared(line: str) -> str:
        line = line.replace('"', "") if line.startswith(("# ", "% ")) else line
        line = line.replace("\t", " ").strip() if separator == SPACES else line
        return line.replace("\r", " ") + "\n"

    records = csv.reader(map(prepared, lines), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for record in records:
        rows.append([cell.strip() for cell in record])
        starts.append(records.line_num)
    return rows, starts


def _without_comments(rows: Sample, header: Header | None) -> tuple[Sample, bool]:
    """The rows with comments left blank, and whether a full row like `#tag,b` is data."""
    body = [
        row for row in rows[header.start if header else 0 :] if any(row) and not is_comment(row)
    ]
    hash_starts_id = not body or not all(NUMBER.fullmatch(row[0]) for row in body[-20:] if row[0])
    width = len(header.names) if header else len(body[0]) if body else 2

    def is_data(row: list[str]) -> bool:
        return hash_starts_id and len(row) >= width and bool(re.match(r"[#%][^\s#]", row[0]))

    return [[] if is_comment(row) and not is_data(row) else row for row in rows], hash_starts_id


def _sample(names: tuple[str, ...], rows: Sample) -> dict[str, list[str]]:
    return {
        name: [row[position] if position < len(row) else "" for row in rows]
        for position, name in enumerate(names)
    }


def _floated(sample: dict[str, list[str]], roles: Roles, whole_file: bool) -> str | None:
    for name, other in zip(roles.ids, reversed(roles.ids), strict=True):
        cells = sample[name]
        if (
            any(cells)
            and ("" in cells or not whole_file)
            and all(re.fullmatch(r"(-?\d+\.0)?", cell) for cell in cells)
            and all(map(PLAIN_INTEGER.fullmatch, sample[other]))
        ):
            return name
    return None


def _separators(lines: list[str]) -> list[str]:
    """Those that occur, with the one that splits most lines alike first."""
    bare = [re.sub(r'"[^"]*"', "x", line) for line in lines[-200:] if line.strip()]
    bare = [line for line in bare if line[0] not in "#%"] or bare

    def agreement(separator: str) -> float:
        if separator == SPACES:
            counts = Counter(len(line.split()) - 1 for line in bare)
        else:
            counts = Counter(line.count(separator) for line in bare)
        del counts[0]
        alike = max(counts.values(), default=0)
        # Spaces are common inside fields, so they must do clearly better than any other mark.
        return alike / 2 if separator == SPACES else (alike + counts.total()) / 2

    ranked = sorted(_SEPARATORS, key=agreement, reverse=True)
    # Among bare numbers, as in `1<TAB>2 0,5`, it is the white space that separates.
    words = [line.split() for line in bare]
    numeric = all(NUMBER.fullmatch(word) and word[-1] != "," for row in words for word in row)
    if numeric and any(" " in line.strip() for line in bare):
        ranked.insert(0, SPACES)
    return [separator for separator in ranked if agreement(separator)] or [","]
