"""Finding the header in the first rows of a text table or a sheet, or deciding it has none."""

from dataclasses import dataclass, replace

from stepgraph.errors import InputError
from stepgraph.formats.cells import NUMBER, shown
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.roles import Roles, find_roles

MAX_TITLE_ROWS = 20
MAX_COLUMNS = 10_000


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


def trimmed(row: list[str]) -> list[str]:
    """Without the blank cells at its end."""
    width = max((position for position, cell in enumerate(row, 1) if cell), default=0)
    return row[:width]


def is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith(("#", "%"))


def written_header(rows: list[list[str]], options: ReadOptions, nodes: bool) -> Header | None:
    """The first row whose names give the roles, if only titles and comments are above it."""
    if options.header is False and not nodes:
        return None
    titles: list[list[str]] = []
    for index, row in enumerate(rows):
        if len(titles) > MAX_TITLE_ROWS:
            break
        row = trimmed(row)
        cells = row
        if is_comment(row):  # such as `# FromNodeId ToNodeId`
            bare = row[0].lstrip("#% ")
            cells = [bare or "#", *row[1:]] if bare or _fits(row, rows[index:]) else row[1:]
            if not _fits(cells, rows[index:]):
                continue
        if _names_roles(cells, options, nodes):
            below = {cell for later in rows[index:] for cell in later if cell}
            if any(len(title) >= len(cells) and _is_data(title, below) for title in titles):
                return None
            names = _names(cells)
            return Header(names, find_roles(names, options, nodes, ""), index + 1, True)
        if row and not is_comment(row):
            titles.append(row)
    return None


def _fits(cells: list[str], rows: list[list[str]]) -> bool:
    first = next((row for row in rows if any(row) and not is_comment(row)), cells)
    return len(trimmed(first)) <= len(cells) <= len(first)


def _names_roles(cells: list[str], options: ReadOptions, nodes: bool) -> bool:
    if not any(cells) or len(cells) > MAX_COLUMNS:
        return False
    try:  # Positions fit any row, so they say nothing about this one.
        chosen = ("from_column", "to_column", "id_column")
        blanked = {name: None for name in chosen if (getattr(options, name) or "").isdigit()}
        find_roles(_names(cells), replace(options, **blanked), nodes, "")  # type: ignore[arg-type]
    except InputError:
        return False
    return True


def _is_data(row: list[str], below: set[str]) -> bool:
    return all(map(NUMBER.fullmatch, row)) or any(cell in below for cell in row)


def _names(cells: list[str]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = cell or f"column_{position}"
        while name in names:
            name += "_"
        names[name] = None
    return tuple(names)


def find_header(rows: list[list[str]], options: ReadOptions, nodes: bool, file: str) -> Header:
    """The header of a table, whose comments have been blanked unless they come before the data."""
    if header := written_header(rows, options, nodes):
        return header
    filled = [index for index, row in enumerate(rows) if any(row) and not is_comment(row)]
    if not filled:
        raise InputError(f"{file} is empty: it has neither a header nor any rows")
    widths = [len(trimmed(rows[index])) for index in filled]
    # A sentence alone on its line is a title.
    skipped = 0
    while skipped + 1 < len(filled) and widths[skipped] == 1 < max(widths):
        if " " not in rows[filled[skipped]][0] or len(rows[filled[skipped]][0]) < 12:
            break
        skipped += 1
    start = filled[skipped]
    first, where = trimmed(rows[start]), f"{file}, line {start + 1}"
    if len(first) > MAX_COLUMNS:
        raise InputError(f"{where}: there are more columns than the limit of {MAX_COLUMNS:,}")
    below = {cell for index in filled[skipped + 1 :] for cell in rows[index] if cell}
    looks_like_data = any(NUMBER.fullmatch(cell) or cell in below for cell in first)
    chosen = [options.id_column] if nodes else [options.from_column, options.to_column]
    by_name = any(name and not name.isdigit() for name in chosen)
    if by_name or (options.header and not (nodes and looks_like_data)):
        names = _names(first)
        return Header(names, find_roles(names, options, nodes, where), start + 1, True)
    if options.header is None and not looks_like_data:
        naming = "--id-column" if nodes else "--from-column and --to-column"
        raise InputError(
            f"{where}: is {', '.join(map(shown, first[:12]))} a header? If it is, say which "
            f"column is which with {naming}; if it is data, give --no-header"
        )
    width = max(len(first), 1 if nodes else 2)
    if len(first) < len(rows[start]):  # Its last cells are blank, as a root's parent is.
        width = max(width, min(len(rows[start]), max(widths[skipped:])))
    return _positional(width, first, start, options, nodes, where)


def _positional(
    width: int, first: list[str], start: int, options: ReadOptions, nodes: bool, where: str
) -> Header:
    """With no header, edges are `from to [weight]` and nodes are `id [value]`."""
    names = _names([""] * width)
    if nodes and options.id_column is None and width <= 2:
        weighted = len(first) == 2 and NUMBER.fullmatch(first[1])
        roles = Roles(id="id", weight="value" if weighted else None)
        return Header(("id", "value")[:width], roles, start, False)
    if not nodes and options.from_column is None and options.to_column is None and width <= 3:
        names = ("source", "target", "weight")[:width]
    return Header(names, find_roles(names, options, nodes, where), start, False)
