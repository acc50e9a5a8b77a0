"""From rows of edges, nodes or tasks to checked columns. Every reader ends here."""

import math
import re
from dataclasses import replace

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats import cells
from stepgraph.formats.joining import join, no_edges, with_one_id_type
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.roles import Roles
from stepgraph.formats.rows import Rows
from stepgraph.graph.columns import Columns

_LIST_SEPARATORS = ";,|\n "
_DASHES = ["-", "\u2013", "\u2014"]
_UNITS = ("d|days?", "h|hrs?|hours?", "w|wks?|weeks?", "mins?|minutes?", "mons?|months?")


def table_columns(rows: Rows, roles: Roles, options: ReadOptions) -> Columns:
    """The graph in a table whose columns have the user's own names."""
    rows = rows.filled()
    if rows.textual:
        _refuse_total(rows, roles)
        rows = _without_headings(rows, roles)
    if roles.id is None:
        ends = {"source": roles.ids[0], "target": roles.ids[1]}
        return edge_columns(_renamed(rows, roles, ends), options, roles.weight)
    nodes = node_columns(_renamed(rows, roles, {"id": roles.id}), options, roles.weight)
    if roles.source is None:
        return nodes
    links = rows.holding(pl.DataFrame({"id": rows[roles.id], "other": rows[roles.ids[1]]}))
    if roles.listed:
        links = _listed(links)
        if links["other"].dtype == pl.String:  # A planner writes a dash for none.
            dash = links["other"].is_in(_DASHES).fill_null(False)
            links = links.keep(~dash | rows[roles.id].cast(pl.String).is_in(_DASHES).any())
    links = links.keep(_ids(links, "other", options.null).is_not_null())
    source, target = ("id", "other") if roles.source == roles.id else ("other", "id")
    edges = edge_columns(links.select(source=source, target=target), options)
    return replace(join([edges, nodes]), closed=roles.listed and source == "other")


def without_repeated_headers(rows: Rows, roles: Roles) -> Rows:
    """Tables that were joined end to end have a header each, maybe after a byte order mark."""
    first, last = roles.ids[0], roles.weight or roles.ids[-1]
    if first == last or rows[first].dtype != pl.String:
        return rows
    if not rows[first].str.ends_with(first).any():
        return rows
    named = [
        pl.col(name).cast(pl.String).str.strip_prefix("\ufeff") == name for name in (first, last)
    ]
    return rows.keep(~rows.frame.select(pl.all_horizontal(named)).to_series().fill_null(False))


def edge_columns(rows: Rows, options: ReadOptions, weight: str | None = "weight") -> Columns:
    """Check rows of `source`, `target` and more. A row with one end declares that vertex."""
    source, target = (_ids(rows, name, options.null) for name in ("source", "target"))
    if options.reverse:
        source, target = target.alias("source"), source.alias("target")
    source, target = with_one_id_type([source, target])
    others = [column for column in rows.frame if column.name not in ("source", "target")]
    rows = rows.holding(pl.DataFrame([source, target, *others]))
    declared = None
    if source.has_nulls() or target.has_nulls():
        rows.refuse(source.is_null() & target.is_null(), "both ends are blank: name a vertex")
        whole = source.is_not_null() & target.is_not_null()
        declared = pl.concat([source.filter(~whole), target.filter(~whole)]).drop_nulls()
        rows = rows.keep(whole)
    edges = _with_values(rows, 2, weight)
    return Columns(edges, declared=declared, undirected=options.undirected, locate_edge=rows.locate)


def node_columns(rows: Rows, options: ReadOptions, weight: str | None = "weight") -> Columns:
    """Check rows of `id` and more."""
    ids = _ids(rows, "id", options.null)
    if ids.has_nulls():
        rows.refuse(ids.is_null(), "the id is blank: fill it in, or delete the row")
    rows = rows.holding(pl.DataFrame([ids, *rows.frame.drop("id")]))
    nodes = _with_values(rows, 1, weight)
    return Columns(
        no_edges(ids.dtype), nodes, undirected=options.undirected, locate_node=rows.locate
    )


def _renamed(rows: Rows, roles: Roles, ids: dict[str, str]) -> Rows:
    """Id columns under their standard names, then the rest, moved aside if they clash."""
    columns = {standard: rows[name] for standard, name in ids.items()}
    for column in rows.frame:
        name = column.name
        if name in roles.ids and name != roles.weight:
            continue
        while name in columns or (name == "weight" and roles.weight != name):
            name += "_"
        columns[name] = column
    return rows.holding(pl.DataFrame(columns))


def _listed(links: Rows) -> Rows:
    """A row for each id in the lists `other`, which may be text."""
    lists = links["other"]
    if lists.dtype in (pl.String, pl.Categorical, pl.Enum):
        lists = _split(lists.cast(pl.String), links["id"].cast(pl.String))
    elif lists.dtype == pl.Array:
        lists = lists.arr.to_list()
    elif lists.dtype != pl.List:
        return links
    links = links.holding(links.frame.with_columns(lists)).explode("other")
    text = links["other"].dtype == pl.String
    return links.select("id", pl.col("other").str.strip_chars()) if text else links


def _split(lists: pl.Series, ids: pl.Series) -> pl.Series:
    """Split at the marks that no id holds, or else at one that leaves whole ids alone."""
    in_ids, in_lists = (column.str.join("").item() for column in (ids, lists))
    if "[" in in_lists and "[" not in in_ids:  # as Python prints a list
        lists = lists.str.replace_all(r"""^\[['"]?|['"]?\]$|['"]?(,) ?['"]?""", "$1")
    present = [mark for mark in _LIST_SEPARATORS if mark in in_lists] or [";"]
    marks = [mark for mark in present if mark not in in_ids and mark != " "]
    if in_ids.isdigit():
        marks = present
    if marks:
        return lists.str.replace_many(marks, [marks[0]] * len(marks)).str.split(marks[0])
    whole = lists.is_in(ids.implode()).fill_null(False)
    return lists.reshape((-1, 1)).arr.to_list().zip_with(whole, lists.str.split(present[0]))


def _without_headings(rows: Rows, roles: Roles) -> Rows:
    """A row with no duration and no links, nor an id like the others', is a phase or a note."""
    if not (roles.listed and roles.weight and rows[roles.weight].has_nulls()):
        return rows
    ids, bare = rows[roles.ids[0]], rows[roles.weight].is_null() & rows[roles.ids[1]].is_null()
    numbered = ids.cast(pl.String).str.contains(r"^\d[\d.]*$").fill_null(False)
    return rows.keep(~(bare & (ids.is_null() | (~numbered & numbered.filter(~bare).all()))))


def _refuse_total(rows: Rows, roles: Roles) -> None:
    """A spreadsheet's last row may be a sum, which would pass for a very heavy vertex."""
    if roles.weight is None or rows.frame.height < 3:
        return
    ids = [id for name in roles.ids if (id := rows[name][-1]) is not None]
    if len(ids) == 1 and re.fullmatch(r"(?i)(grand )?(total|sum)s?:?", str(ids[0])):
        weights = cells.numbers(rows[roles.weight].cast(pl.String), rows.decimal_comma)
        if math.isclose(weights[-1] or math.nan, weights[:-1].sum()):
            where = rows.locate(len(weights) - 1)
            raise InputError(f"{where}: this row is the sum of the others: delete it")


def _ids(rows: Rows, name: str, null: str | None) -> pl.Series:
    """A column as integers or text, with null for a blank or the placeholder."""
    ids = rows[name]
    if ids.dtype.is_float() or ids.dtype.is_decimal():
        ids = ids.fill_nan(None) if ids.dtype.is_float() else ids
        whole = ids.cast(pl.Int64, strict=False)
        inexact = ids.cast(pl.Float64).abs() >= (2**24 if ids.dtype == pl.Float32 else 2**53)
        faulty = whole.cast(ids.dtype).ne_missing(ids) | (inexact & ids.dtype.is_float())
        rows.refuse(faulty, "the id {} is not an exact integer: store ids as text", ids)
        ids = whole
    elif ids.dtype in (pl.UInt64, pl.Int128, pl.UInt128):
        ids = cells.plain_integers(ids.cast(pl.String))
    elif ids.dtype.is_nested() or ids.dtype in (pl.Object, pl.Duration):
        raise InputError(f"{rows.locate(0)}: an id must be an integer or text, not {ids.dtype}")
    elif not ids.dtype.is_integer():
        ids = ids.cast(pl.String)
        for blank in {"", null or ""}:
            if (found := ids == blank).any():
                ids = ids.set(found.fill_null(False), None)
        ids = cells.plain_integers(ids) if rows.textual else ids
    if null is not None and ids.dtype.is_integer() and cells.PLAIN_INTEGER.fullmatch(null):
        ids = ids.set((ids.cast(pl.Int128) == int(null)).fill_null(False), None)
    return cells.narrowed(ids) if rows.textual else ids


def _with_values(rows: Rows, id_columns: int, weight: str | None) -> pl.DataFrame:
    """The frame with a checked `weight`, and its other columns in the types that programs read."""
    if rows.frame.width == id_columns:
        return rows.frame
    columns = rows.frame.get_columns()
    values = {column.name: column for column in columns[:id_columns]}
    for column in columns[id_columns:]:
        if column.name == weight:
            values["weight"] = values[weight] = _weights(rows, column)
        else:
            column = cells.plain_integers(column) if rows.textual else _simple(column)
            values[column.name] = column.cast(pl.Int64) if column.dtype == pl.Int32 else column
    return pl.DataFrame(values)


def _simple(column: pl.Series) -> pl.Series:
    if column.dtype.is_decimal():
        return cells.numbers(column.cast(pl.String))
    if column.dtype in (pl.Categorical, pl.Enum, pl.Date, pl.Datetime, pl.Time, pl.Null):
        return column.cast(pl.String)
    return column


def _without_unit(weights: pl.Series) -> pl.Series:
    """Durations such as `1 day` and `5 days`, if all are in one unit."""
    for unit in _UNITS:
        ending = rf"(?i)(\d) ?(?:{unit})\??$"
        if len(weights) and re.search(ending, weights[0]) and weights.str.contains(ending).all():
            return weights.str.replace(ending, "$1")
    return weights


def _weights(rows: Rows, given: pl.Series) -> pl.Series:
    if given.has_nulls():
        rows.refuse(given.is_null(), "the weight is blank: give it a number, such as 0")
    weights = _simple(given)
    if weights.dtype == pl.String:
        weights = cells.numbers(_without_unit(weights), rows.decimal_comma)
    elif weights.dtype.is_float():
        weights = weights.cast(pl.Float64)
    elif not weights.dtype.is_integer():
        raise InputError(f"{rows.locate(0)}: a weight must be a number, not {weights.dtype}")
    elif weights.dtype not in (pl.Int32, pl.Int64):
        weights = weights.cast(pl.Int64, strict=False)
    if weights.has_nulls() or (weights.dtype.is_float() and not math.isfinite(weights.sum())):
        point = "," if rows.decimal_comma else "."
        problem = (
            "the weight {} is not a finite 64-bit number, or could be read two ways: write it "
            f"like 1234 or 1234{point}5, with no unit or thousands mark"
        )
        rows.refuse(~weights.is_finite().fill_null(False), problem, given)
    return cells.narrowed(weights) if rows.textual else weights
