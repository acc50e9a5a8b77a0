"""Finding the header in the first rows of a text table or a sheet, or deciding it has none."""

import re
from dataclasses import dataclass, replace

from stepgraph.errors import InputError
from stepgraph.formats.cells import NUMBER, SHEET_ERROR, shown
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.roles import Roles, TwoMeantError, find_roles, task_ids

MAX_TITLE_ROWS = 20
MAX_COLUMNS = 10_000

Sample = list[list[str]]
"""The first rows of a table."""


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    """Every column up to the last that has a name; one with none is `column_N`."""
    roles: Roles
    start: int
    """The index of the first row of data."""
    written: bool
    """Whether the file has these names in it."""

    def describe(self, kind: str, reverse: bool) -> str:
        if self.written:
            return self.roles.describe(kind, reverse)
        ends = [f"column {self.names.index(name) + 1}" for name in self.roles.ids]
        return f"{kind} with no header, edges from {' to '.join(ends[::-1] if reverse else ends)}"


def find_header(rows: Sample, options: ReadOptions, nodes: bool, file: str) -> Header:
    """The header of a table with no known one: named by the options, or else absent."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{file} is empty: it has neither a header nor any rows")
    widest = max(len(_trimmed(row)) for row in rows)
    start = next((n for n in filled if widest == 1 or not _is_title(rows[n:])), filled[0])
    first, where = _trimmed(rows[start]), f"{file}, line {start + 1}"
    if len(first) > MAX_COLUMNS:
        raise InputError(f"{where}: there are more columns than the limit of {MAX_COLUMNS:,}")
    chosen = [options.id_column] if nodes else [options.from_column, options.to_column]
    by_name = any(name and not name.isdigit() for name in chosen)
    if by_name or (options.header and not (nodes and _is_data(rows[start:]))):
        names = _names(first)
        return Header(names, find_roles(names, options, nodes, where), start + 1, True)
    if options.header is None:
        _refuse_unclear_header(rows, options, nodes, file)
        require_data(rows, start, nodes, file)
    # The first row's last cells may be blank, as a root's parent is.
    width = max(min(len(rows[start]), widest), 1 if nodes else 2)
    return _positional(width, rows, start, options, nodes, where)


def _refuse_unclear_header(rows: Sample, options: ReadOptions, nodes: bool, file: str) -> None:
    for index, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        try:
            find_roles(_names(row[:MAX_COLUMNS]), options, nodes, f"{file}, line {index + 1}")
        except TwoMeantError:
            if not any(map(NUMBER.fullmatch, row)):
                raise
        except InputError:
            continue


def require_data(rows: Sample, start: int, nodes: bool, file: str) -> None:
    """Refuse a first row that may be a header, since it would become a phantom edge."""
    if not _is_data(rows[start:]):
        naming = "--id-column" if nodes else "--from-column and --to-column"
        raise InputError(
            f"{file}, line {start + 1}: is {', '.join(map(shown, rows[start][:12]))} a header? If "
            f"it is, say which column is which with {naming}; if it is data, give --no-header"
        )


def known_header(rows: Sample, options: ReadOptions, nodes: bool) -> Header | None:
    """The first row whose names give the roles, if only titles and comments are above it."""
    if options.header is False and not nodes:
        return None
    content = [
        index
        for index, row in enumerate(rows)
        if any(row) and (not is_comment(row) or _heads_numbers(rows, index))
    ]
    for count, index in enumerate(content[: MAX_TITLE_ROWS + 1]):
        if header := _header(rows[index], index, options, nodes):
            wide = [n for n in content[:count] if len(_trimmed(rows[n])) >= len(header.names)]
            set_apart = len(wide) < 2 or not any(rows[index - 1])
            if set_apart and not any(_is_data(rows[n:]) for n in wide):
                return header if options.id_column else _with_listed_id(header, rows)
            break
    first = rows[content[0]] if content else []
    for index, row in enumerate(rows[: content[0]] if content else rows):
        if is_comment(row):  # such as `# FromNodeId ToNodeId`
            bare = row[0].lstrip("#% ")
            cells = [bare, *row[1:]] if bare or len(row) == len(first) else row[1:]
            fits = not first or len(_trimmed(first)) <= len(cells) <= len(first)
            if fits and (header := _header(cells, index, options, nodes)):
                return header
    return None


def _heads_numbers(rows: Sample, index: int) -> bool:
    """Whether the `#` that starts a row names a column of task numbers."""
    likely = rows[index][0] == "#" and index <= MAX_TITLE_ROWS
    if not (header := _header(rows[index], index, ReadOptions(), False) if likely else None):
        return False
    below = [_trimmed(row) for row in rows[index + 1 :] if any(row)]
    fits = any(len(row) == len(header.names) for row in below)
    return header.roles.listed and fits and bool(NUMBER.fullmatch(below[0][0]))


def _with_listed_id(header: Header, rows: Sample) -> Header:
    """Tasks may have both numbers and names. Their id is whichever the lists use."""
    roles = header.roles
    if not roles.listed or roles.id != roles.target:
        return header

    def cells(name: str | None) -> set[str]:
        at = header.names.index(name)
        return {cell for row in rows[header.start :] for cell in row[at : at + 1]} - {""}

    listed = {id.strip() for cell in cells(roles.source) for id in [cell, *re.split("[;,|]", cell)]}
    id = next((name for name in (roles.id, *task_ids(header.names)) if cells(name) & listed), None)
    return replace(header, roles=replace(roles, id=id, target=id)) if id else header


def is_comment(row: list[str]) -> bool:
    return bool(row and re.match(rf"%|#(?!{SHEET_ERROR})", row[0]))


def _header(row: list[str], index: int, options: ReadOptions, nodes: bool) -> Header | None:
    names = _names(_trimmed(row)[: MAX_COLUMNS + 1])
    if len(names) > MAX_COLUMNS or (nodes and index and any(map(NUMBER.fullmatch, row))):
        return None
    # A column's position fits any row, so it says nothing about this one.
    source, target, id = (
        None if name and name.isdigit() else name
        for name in (options.from_column, options.to_column, options.id_column)
    )
    try:
        by_name = replace(options, from_column=source, to_column=target, id_column=id)
        find_roles(names, by_name, nodes, "")
        return Header(names, find_roles(names, options, nodes, ""), index + 1, True)
    except InputError:
        return None


def _is_data(rows: Sample) -> bool:
    """Whether the first of some rows holds a number, or an id that occurs again."""
    return any(map(NUMBER.fullmatch, rows[0])) or _recurs(rows)


def _is_title(rows: Sample) -> bool:
    """Whether the first of some rows is a phrase alone on its line."""
    return " " in rows[0][0] and not any(rows[0][1:]) and not _recurs(rows)


def _recurs(rows: Sample) -> bool:
    cells = set(rows[0]) - {""}
    return any(not cells.isdisjoint(row) for row in rows[1:])


def _trimmed(row: list[str]) -> list[str]:
    """Without the blank cells at its end."""
    return row[: max((position for position, cell in enumerate(row, 1) if cell), default=0)]


def _names(cells: list[str]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = cell or f"column_{position}"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return tuple(names)


def _positional(
    width: int, rows: Sample, start: int, options: ReadOptions, nodes: bool, where: str
) -> Header:
    """With no header, edges are `from to [weight]` and nodes are `id [value]`."""
    names = _names([""] * width)
    if nodes and options.id_column is None and width <= 2:
        values = [cell for row in rows[start:] for cell in row[1:2]]
        weighted = values and NUMBER.fullmatch(values[0]) and "Infinity" not in values
        roles = Roles(id="id", weight="value" if weighted else None)
        return Header(("id", "value")[:width], roles, start, False)
    if not nodes and options.from_column is None and options.to_column is None and width <= 3:
        names = ("source", "target", "weight")[:width]
    return Header(names, find_roles(names, options, nodes, where), start, False)
