"""Giraph's text formats that give each vertex a value, which is the node column `value`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import IO

import polars as pl

from stepgraph.errors import OutputError
from stepgraph.formats.adjacency import with_vertices
from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.flat import as_json, flattened
from stepgraph.formats.lines import LineReader
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.tabular import node_columns
from stepgraph.formats.text import Block
from stepgraph.formats.words import Words
from stepgraph.graph.columns import Columns

_CODE = r"(?i:[0-9a-cef][0-9a-f]|d[0-7]|d[89ab][0-9a-f]{2}\\ud[c-f])[0-9a-fA-F]{2}"
"""What follows `\\u`: a character, or both halves of a surrogate pair."""
_ATOM = rf'(?:"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u{_CODE})*"|[^\s\[\],"]+)'
_PAIR = rf"\[\s*{_ATOM}\s*,\s*{_ATOM}\s*\]"
_VERTEX = rf"^\[\s*{_ATOM}\s*,\s*{_ATOM}\s*,\s*\[\s*(?:{_PAIR}\s*(?:,\s*{_PAIR}\s*)*)?\]\s*\]$"


class JsonReader(LineReader):
    description = "Giraph JSON, edges from each vertex to its list"

    def parse(self, block: Block) -> Columns:
        lines = block.lines()
        problem = "expected [id,value,[[target,weight],...]] but found {}"
        lines.refuse(~lines["text"].str.contains(_VERTEX), problem, lines["text"])
        if b'"' not in block.data:
            bare = replace(block, data=block.data.translate(None, b"[] \t"))
            return _valued(Words.of(bare, b","), self.options)
        atom = pl.element()
        unquoted = pl.when(atom.str.starts_with('"')).then(atom).str.json_decode(pl.String)
        lists = lines["text"].str.extract_all(_ATOM).list.eval(pl.coalesce(unquoted, atom))
        return _valued(Words.of_lists(lists, lines.locate), self.options)


class ValuedAdjacencyReader(LineReader):
    description = "Giraph adjacency lists, edges from the first id of a line to the others"

    def parse(self, block: Block) -> Columns:
        return _valued(Words.of(block), self.options)


def _valued(words: Words, options: ReadOptions) -> Columns:
    problem = "expected an id, a value, and pairs of neighbour and weight, but found {} fields"
    words.refuse(words.counts % 2 == 1, problem)
    vertices = words.heads("id", "value")
    if vertices["value"].dtype == pl.String:
        vertices = vertices.select("id", pl.col("value").replace("null", None))
    return with_vertices(words.tails(2, "target", "weight"), vertices, options)


class IdValueReader(LineReader):
    description = "ids and values, with no edges"

    def parse(self, block: Block) -> Columns:
        parts = pl.col("text").str.splitn("\t" if b"\t" in block.data else " ", 2)
        value = parts.struct[1].str.strip_chars()
        rows = block.lines().select(id=parts.struct[0].str.strip_chars(), value=value)
        return node_columns(rows, self.options)


def _value(graph: Export) -> pl.Expr:
    """Giraph needs a value for every vertex."""
    return pl.col("value") if "value" in graph.vertices.columns else pl.lit(0)


def _weight(graph: Export) -> pl.Expr:
    """It needs a weight for every edge too, and one with no weight counts 1."""
    return pl.col("weight") if graph.weighted else pl.lit(1)


def write_json(graph: Export, stream: IO[bytes]) -> None:
    table = graph.with_lists(pl.format("[{},{}]", as_json(pl.col("target")), _weight(graph)))
    edges = pl.col("edges").list.join(",")
    line = pl.format("[{},{},[{}]]", as_json(pl.col("id")), as_json(_value(graph)), edges)
    write_lines(table, line, stream)


def write_adjacency(graph: Export, stream: IO[bytes]) -> None:
    table = graph.with_lists(pl.format("\t{}\t{}", "target", _weight(graph)))
    value = _value(graph).cast(pl.String).fill_null("null")
    if table.select(value.str.contains(r'\s|^$|^"|^#$').any()).item():
        raise OutputError("giraph-adjacency holds only bare words as values: choose giraph-json")
    write_lines(table, pl.format("{}\t{}{}", "id", value, pl.col("edges").list.join("")), stream)


def write_id_value(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    """The id and then each other column, between tabs, with no header."""
    for frame in map(flattened, frames):
        text = frame.select(pl.col(pl.String))
        if any(column.str.contains(r"[\t\r\n]").any() for column in text):
            raise OutputError("id-value cannot hold text with a tab or a line break: choose csv")
        frame.write_csv(stream, include_header=False, separator="\t", quote_style="never")
