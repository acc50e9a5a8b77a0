"""How a delimited file is laid out, learnt from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

from stepgraph.formats.cells import NUMBER, PLAIN_INTEGER
from stepgraph.formats.header import Header, find_header, is_comment, written_header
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


def split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    fields = csv.reader([line.replace("\r", " ")], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(fields, [])]


def find_dialect(
    head: Head, options: ReadOptions, nodes: bool, file: str, like: Dialect | None = None
) -> Dialect:
    """`like` is the dialect of an earlier file, which holds unless this one has a header."""
    comments = next((n for n, line in enumerate(head.lines) if line[:1] not in "#%"), 0)
    lines = head.lines[: comments + _SAMPLE_LINES]
    separators = _separators(lines)
    if hint := re.fullmatch(r'"?sep=(.)"?', lines[0]):  # Excel's
        separators, lines = [hint[1]] if hint[1] in _SEPARATORS else separators, ["", *lines[1:]]
    top = lines[: comments + 50]
    for separator in separators:
        if written_header([split(line, separator) for line in top], options, nodes):
            break
    else:
        if like is not None:
            return replace(like, header=replace(like.header, start=comments, written=False))
        separator = separators[0]
    rows = [split(line, separator) for line in lines]
    body = [row for row in rows[-_SAMPLE_LINES // 2 :] if any(row) and not is_comment(row)]
    hash_starts_id = not (body and all(NUMBER.fullmatch(row[0]) for row in body[1:] or body))
    if hash_starts_id and not written_header(rows, options, nodes):
        width = len(body[0]) if body else 2
        tagged = (len(row) == width and re.match(r"[#%][^\s#%]", row[0]) for row in rows)
        rows = [[f"_{row[0]}", *row[1:]] if tag else row for row, tag in zip(rows, tagged)]  # noqa: B905
    header = find_header(rows, options, nodes, file)
    data = [row for row in rows[header.start :] if any(row) and not is_comment(row)]
    sample = _sample(header.names, data)
    width = max(len(header.names), len(data[0]) if data else 0)
    multiline = any(line.count('"') % 2 for line in lines[header.start :] if line[:1] != "#")
    floated = _floated(sample, header.roles, head.complete and lines == head.lines)
    marks = "" if multiline else "#"
    return Dialect(separator, header, width, sample, marks, hash_starts_id, multiline, floated)


def _sample(names: tuple[str, ...], rows: list[list[str]]) -> dict[str, list[str]]:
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
    numeric = all(NUMBER.fullmatch(word) for line in bare for word in line.split())
    if ranked[0] == "\t" and numeric and any(" " in line.strip() for line in bare):
        ranked.insert(0, SPACES)
    return [separator for separator in ranked if agreement(separator)] or [","]
