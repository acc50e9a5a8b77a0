"""The lines of Hadoop's graph searches: `ID<TAB>[WEIGHT|]EDGES|DISTANCE|COLOR[|PATH|]`."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from stepgraph.errors import OutputError
from stepgraph.formats import integers
from stepgraph.formats.adjacency import with_vertices
from stepgraph.formats.cells import numbers, plain_integers
from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.lines import LineReader
from stepgraph.formats.rows import Rows
from stepgraph.formats.text import Block, Head
from stepgraph.formats.words import by_counts, repeated
from stepgraph.graph.columns import Columns

_COLORS = ["WHITE", "GRAY", "BLACK"]
_UNREACHED = "Integer.MAX_VALUE"


class HadoopReader(LineReader):
    description = "Hadoop search lines, edges from each vertex to its list"
    textual = False  # A path such as `1,2` is not a number.

    def learn(self, head: Head) -> None:
        unweighted = rf"([^|]*\|){{2}} *({'|'.join(_COLORS)})"
        self.weighted = not (head.content and re.match(unweighted, head.content[0]))

    def parse(self, block: Block) -> Columns:
        lines = self._fields(block)
        links = _links(
            lines, lines["edges"].replace("NULL", "") if b"NULL" in block.data else lines["edges"]
        )
        vertices = lines.select("id", *["weight"] * self.weighted, "color")
        columns = with_vertices(links, vertices, self.options)
        assert columns.nodes is not None
        nodes = columns.nodes.select(
            pl.exclude("color"), self._distances(lines), "color", lines["path"].replace("", None)
        )
        return replace(columns, nodes=nodes)

    def _fields(self, block: Block) -> Rows:
        names = ["id", *["weight"] * self.weighted, "edges", "distance", "color", "path", "rest"]
        lines, text = block.lines(), pl.col("text")
        if b" " in block.data:
            spaced = text.str.replace(" +", "\t")
            text = pl.when(text.str.contains("\t", literal=True)).then(text).otherwise(spaced)
        rows = lines.select(_split(text, "|", ["head", *names[2:]]))
        rows = rows.select(_split(pl.col("head"), "\t", names[:2]), pl.exclude("head"))
        if b" " in block.data:
            rows = rows.select(pl.all().str.strip_chars())
        form = "ID<TAB>" + "|".join(names[1:-2]).upper()
        sound = rows["color"].is_in(_COLORS).fill_null(False) & (rows["rest"].fill_null("") == "")
        problem = f"expected {form}, with a color of WHITE, GRAY or BLACK, but found {{}}"
        rows.refuse(~sound | rows[names[1]].is_null(), problem, lines["text"])
        return rows.holding(rows.frame.with_columns(plain_integers(rows["id"])))

    def _distances(self, lines: Rows) -> pl.Series:
        unreached = [_UNREACHED] if self.weighted else [_UNREACHED, str(2**31 - 1)]
        written = lines["distance"].replace(unreached, None)
        distances = numbers(written)
        faulty = written.is_not_null() & ~distances.is_finite().fill_null(False)
        lines.refuse(faulty, f"the distance {{}} is neither a number nor {_UNREACHED}", written)
        return distances


def _split(text: pl.Expr, mark: str, names: list[str]) -> pl.Expr:
    return text.str.splitn(mark, len(names)).struct.rename_fields(names).struct.unnest()


def _links(lines: Rows, lists: pl.Series) -> Rows:
    """A row for each edge."""
    sources = lines["id"]
    if fields := integers.parse(lists.str.join("\n").cast(pl.Binary).item() + b"\n", b","):
        filled, ends = fields.gaps < integers.BLANK, np.flatnonzero(fields.gaps & 0x7F == ord("\n"))
        counts = np.add.reduceat(filled, np.append(0, ends[:-1] + 1), dtype=np.intp)
        frame = pl.DataFrame({"source": repeated(sources, counts), "target": fields.values[filled]})
        return replace(lines, frame=frame, locate=by_counts(lines.locate, counts))
    links = lines.holding(pl.DataFrame({"source": sources, "target": lists.str.split(",")}))
    links = links.explode("target").select("source", pl.col("target").str.strip_chars())
    return links.keep(links["target"] != "")


def write_table(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    """For `id, weight, edges, distance, color, path`. With no `weight`, the unweighted form."""
    for frame in frames:
        if missing := {"id", "edges", "distance", "color"} - set(frame.columns):
            raise OutputError(
                f"hadoop lines need the column '{min(missing)}': choose another format"
            )
        write_lines(frame, _line(frame.schema), stream)


def _line(schema: pl.Schema) -> pl.Expr:
    def listed(name: str) -> pl.Expr:
        if schema[name] == pl.String:
            return pl.col(name).fill_null("")
        items = pl.col(name).cast(pl.List(pl.String)).list.eval(pl.element() + ",")
        return items.list.join("").fill_null("")

    weight = [pl.col("weight")] if "weight" in schema else []
    path = [listed("path")] if "path" in schema else []
    distance = pl.col("distance").cast(pl.String).fill_null(_UNREACHED)
    fields = [*weight, listed("edges"), distance, pl.col("color"), *path]
    return pl.format("{}\t{}|", "id", pl.concat_str(fields, separator="|"))


def write_graph(graph: Export, stream: IO[bytes]) -> None:
    """A graph that is not part way through a search is written ready for one from its roots."""
    table = graph.with_lists(pl.col("target"))
    weighted = "weight" in table.columns
    root = ~pl.col("id").is_in(graph.edges["target"].cast(table["id"].dtype).implode())
    searched = table.schema.get("color") == pl.String and table["color"].is_in(_COLORS).all()
    if searched and "distance" in table.columns:
        table = table.with_columns(pl.col("color").fill_null("WHITE"))
    else:
        table = table.drop("path", strict=False).with_columns(
            distance=pl.when(root | weighted).then(0),
            color=pl.when(root).then(pl.lit("GRAY")).otherwise(pl.lit("WHITE")),
        )
    if "path" in table.columns and table["path"].is_null().all():
        table = table.drop("path")
    write_lines(table, _line(table.schema), stream)
