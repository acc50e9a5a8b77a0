"""GraphML. The data of vertices and edges are their columns."""

from collections.abc import Iterator
from typing import IO, NoReturn
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

import polars as pl

from stepgraph.errors import InputError, OutputError
from stepgraph.formats.cells import shown
from stepgraph.formats.drawing import Attributes, Drawing
from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.flat import flattened
from stepgraph.formats.reader import Reader, Share
from stepgraph.graph.columns import Columns

MAX_NESTING = 100

_ESCAPES = {mark: f"&#{ord(mark)};" for mark in '&<>"\t\n\r'}
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\uFFFE\uFFFF]"


class GraphmlReader(Reader):
    description = "GraphML"
    names = None

    def read(self, stream: IO[bytes], share: Share) -> Iterator[Columns]:
        yield _Parser(self.source.name).parse(stream).columns(self.options)


class _Parser:
    def __init__(self, name: str) -> None:
        self.drawing = Drawing(lambda line: f"{name}, line {line}")
        self.keys: dict[str, dict[str, str]] = {}
        self.open: list[tuple[str, dict[str, str], Attributes]] = []
        """Each enclosing element's tag, its XML attributes, and the data found in it."""
        self.text: list[str] = []
        self.graphs = 0
        self.undirected: list[tuple[str, str, int, Attributes]] = []
        self.xml = expat.ParserCreate(namespace_separator=" ")
        self.xml.StartElementHandler, self.xml.EndElementHandler = self._start, self._end
        self.xml.CharacterDataHandler = self.text.append
        self.xml.EntityDeclHandler = lambda *_: self._fail("entities may not be declared")

    def parse(self, stream: IO[bytes]) -> Drawing:
        try:
            self.xml.ParseFile(stream)
        except expat.ExpatError as error:
            self._fail(f"this is not well-formed XML: {expat.ErrorString(error.code)}")
        if not self.graphs:
            self._fail("there is no <graph>, so this is not GraphML")
        self.drawing.undirected = 0 < len(self.undirected) == len(self.drawing.edges)
        for source, target, line, data in () if self.drawing.undirected else self.undirected:
            if source != target:  # Among directed edges, an undirected one is a pair.
                reverse = self.drawing.edge(target, source, line)
                reverse.update(data | reverse)
        return self.drawing

    def _start(self, tag: str, given: dict[str, str]) -> None:
        tag, line, data = tag.rpartition(" ")[2], self.xml.CurrentLineNumber, {}
        if len(self.open) >= MAX_NESTING:
            self._fail(f"elements are nested deeper than the limit of {MAX_NESTING}")
        if not self.open and tag != "graphml":
            self._fail(f"this is {shown(tag)} XML, not GraphML: export the graph as GraphML")
        if self.open and self.open[-1][0] in ("data", ""):
            tag = ""  # a drawing program's own markup
        elif tag == "key":
            self.keys[self._required(given, "id")] = given
        elif tag == "graph" and len(self.open) == 1:
            self.graphs += 1
            if self.graphs > 1:
                self._fail("there is a second graph: put each in a file of its own")
        elif tag == "hyperedge":
            self._fail("a hyperedge cannot be read: replace it with edges")
        elif tag == "node":
            data = self.drawing.vertex(self._required(given, "id"), line)
        elif tag == "edge":
            ends = self._required(given, "source"), self._required(given, "target")
            data = self.drawing.edge(*ends, line)
            graph = next((graph for tag, graph, _ in reversed(self.open) if tag == "graph"), {})
            default = "false" if graph.get("edgedefault") == "undirected" else "true"
            if given.get("directed", default) in ("false", "0"):
                self.undirected.append((*ends, line, data))
        self.open.append((tag, given, data))
        self.text.clear()

    def _end(self, _: str) -> None:
        tag, given, data = self.open.pop()
        if tag == "default" and self.open:
            self.open[-1][1]["default"] = "".join(self.text)
        elif tag == "data" and self.open:
            key = self.keys.get(self._required(given, "key"), {"id": given["key"]})
            self._store(self.open[-1][2], key, "".join(self.text))
        elif tag in ("node", "edge"):
            for key in self.keys.values():
                if "default" in key and key.get("for", "all") in (tag, "all"):
                    self._store(data, key, key["default"])

    def _store(self, data: Attributes, key: dict[str, str], text: str) -> None:
        if "yfiles.type" not in key:
            data.setdefault(key.get("attr.name", key["id"]), text.strip() or None)

    def _required(self, given: dict[str, str], name: str) -> str:
        return given.get(name) or self._fail(f"the attribute {shown(name)} is missing or blank")

    def _fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.drawing.locate(self.xml.CurrentLineNumber)}: {problem}")


def write_graph(graph: Export, stream: IO[bytes]) -> None:
    tables = {"node": flattened(graph.vertices), "edge": flattened(graph.edges_as_given)}
    ids = {"node": ["id"], "edge": ["source", "target"]}
    lines = ['<?xml version="1.0" encoding="UTF-8"?>']
    lines.append('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">')
    elements = {}
    for tag, table in tables.items():
        parts = [pl.lit(f"    <{tag}")]
        parts += [pl.format(f' {name}="{{}}"', _escaped(pl.col(name))) for name in ids[tag]]
        parts.append(pl.lit(">"))
        for position, column in enumerate(table):
            if column.dtype == pl.String and column.str.contains(_NOT_XML).any():
                raise OutputError("graphml cannot hold control characters: choose parquet")
            if column.name not in ids[tag]:
                key, name = f"{tag}{position}", quoteattr(column.name)
                kind = _type_name(column.dtype)
                lines.append(f'  <key id="{key}" for="{tag}" attr.name={name} attr.type="{kind}"/>')
                parts.append(
                    pl.format(f'<data key="{key}">{{}}</data>', _escaped(pl.nth(position)))
                )
        elements[tag] = pl.concat_str(*parts, pl.lit(f"</{tag}>"), ignore_nulls=True)
    default = "undirected" if graph.columns.undirected else "directed"
    stream.write("\n".join([*lines, f'  <graph edgedefault="{default}">\n']).encode())
    for tag, table in tables.items():
        write_lines(table, elements[tag], stream)
    stream.write(b"  </graph>\n</graphml>\n")


def _type_name(kind: pl.DataType) -> str:
    if kind.is_numeric():
        return "long" if kind.is_integer() else "double"
    return "boolean" if kind == pl.Boolean else "string"


def _escaped(value: pl.Expr) -> pl.Expr:
    return value.cast(pl.String).str.replace_many(_ESCAPES)
