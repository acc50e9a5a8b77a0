"""Graphviz's DOT language. The attributes of vertices and edges are their columns."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import IO

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.cells import shown
from stepgraph.formats.drawing import Attributes, Drawing
from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.flat import flattened
from stepgraph.formats.reader import Reader, Share
from stepgraph.formats.text import as_utf8, blocks
from stepgraph.graph.columns import Columns

MAX_NESTING = 100
MAX_IMPLIED_EDGES = 1_000_000

_TOKEN = re.compile(
    r"""(?:\s+|//.*|^[ \t]*\#.*|/\*(?s:.*?)\*/)*+
    (?: "(?P<quoted>(?s:[^"\\]|\\.)*+)"
      | (?P<word>(?:[^\W\d]|[^\x00-\x7f])(?:\w|[^\x00-\x7f])*|-?(?:\.\d+|\d+\.?\d*)(?![\w.]))
      | (?P<mark>->|--|\S|\Z) )""",
    re.VERBOSE | re.MULTILINE,
)
_KEYWORDS = {"strict", "graph", "digraph", "subgraph", "node", "edge"}
_ID, _END = "an id", "the end of the file"


class DotReader(Reader):
    description = "DOT"
    names = None

    def read(self, stream: IO[bytes], share: Share) -> Iterator[Columns]:
        data = b"".join(block.data for block in blocks(as_utf8(stream), self.source, 0, None))
        yield _Parser(data.decode(), self.source.name).graph().columns(self.options)


class _Parser:
    """Recursive descent over the grammar, with `kind` and `text` as the token ahead."""

    def __init__(self, source: str, name: str) -> None:
        self.source = source
        self.drawing = Drawing(lambda at: f"{name}, line {source.count(chr(10), 0, at) + 1}")
        self.start = self.end = self.implied = 0
        self.kind = self.text = ""
        self.merged: dict[tuple[str, ...], Attributes] | None = None
        self._advance()

    def graph(self) -> Drawing:
        if self._accept("strict"):
            self.merged = {}
        self.drawing.undirected = not self._accept("digraph") and bool(self._expect("graph"))
        self._accept(_ID)
        self._body({"node": {}, "edge": {}}, 1)
        self._expect(_END)
        edges = [attributes for _, attributes in self.drawing.edges]
        if any("weight" in attributes for attributes in edges):
            for attributes in edges:
                attributes.setdefault("weight", "1")  # as the language defines it
        return self.drawing

    def _body(self, outer: dict[str, Attributes], depth: int) -> list[str]:
        """The vertices named between a pair of braces."""
        if depth > MAX_NESTING:
            raise self._error(f"subgraphs are nested deeper than the limit of {MAX_NESTING}")
        defaults = {kind: dict(attributes) for kind, attributes in outer.items()}
        members: dict[str, None] = {}
        self._expect("{")
        while not self._accept("}"):
            if (kind := self.kind) in ("graph", "node", "edge"):
                self._advance()
                defaults.get(kind, {}).update(self._attributes())
            elif kind != ";":
                members |= dict.fromkeys(self._statement(defaults, depth))
            self._accept(";")
        return list(members)

    def _statement(self, defaults: dict[str, Attributes], depth: int) -> list[str]:
        start, is_vertex = self.start, self.kind == _ID
        groups = [self._operand(defaults, depth)]
        while self._accept("--" if self.drawing.undirected else "->"):
            groups.append(self._operand(defaults, depth))
        attributes = self._attributes()
        for id in groups[0] if is_vertex and len(groups) == 1 else ():
            self.drawing.vertex(id, start).update(attributes)
        for sources, targets in pairwise(groups):
            if min(len(sources), len(targets)) > 1:
                self.implied += len(sources) * len(targets)
            if self.implied > MAX_IMPLIED_EDGES:
                raise self._error(
                    f"arrows between subgraphs may stand for {MAX_IMPLIED_EDGES:,} edges at most"
                )
            for source in sources:
                for target in targets:
                    self._edge(source, target, start, defaults["edge"]).update(attributes)
        return [id for group in groups for id in group]

    def _edge(self, source: str, target: str, start: int, defaults: Attributes) -> Attributes:
        """A new edge, unless the graph is strict and has this one."""
        ends = tuple(sorted((source, target))) if self.drawing.undirected else (source, target)
        if self.merged is not None and ends in self.merged:
            return self.merged[ends]
        attributes = self.drawing.edge(source, target, start)
        attributes.update(defaults)
        if self.merged is not None:
            self.merged[ends] = attributes
        return attributes

    def _operand(self, defaults: dict[str, Attributes], depth: int) -> list[str]:
        if self._accept("subgraph") or self.kind == "{":
            self._accept(_ID)
            return self._body(defaults, depth + 1)
        start, ids = self.start, [self._id()]
        if self._accept("="):  # an attribute of the graph
            self._id()
            return []
        while self.kind in (":", ","):
            is_port = self._expect(self.kind) == ":"
            id = self._id()
            ids += [] if is_port else [id]
        for id in ids:
            if id not in self.drawing.vertices:
                self.drawing.vertex(id, start).update(defaults["node"])
        return ids

    def _attributes(self) -> Attributes:
        attributes = {}
        while self._accept("["):
            while not self._accept("]"):
                name = self._id()
                attributes[name] = (self._id() or None) if self._accept("=") else "true"
                if self.kind in (",", ";"):
                    self._advance()
        return attributes

    def _id(self) -> str:
        text = self._expect(_ID)
        while self._accept("+"):
            text += self._expect(_ID)
        return text

    def _accept(self, kind: str) -> bool:
        if found := self.kind == kind:
            self._advance()
        return found

    def _expect(self, kind: str) -> str:
        text = self.text
        if not self._accept(kind):
            found = _END if self.kind == _END else shown(text)
            raise self._error(f"expected {kind} but found {found}")
        return text

    def _advance(self) -> None:
        token = _TOKEN.match(self.source, self.end)
        assert token is not None
        assert token.lastgroup is not None
        self.start, self.end = token.start(token.lastgroup), token.end()
        self.kind, self.text = _ID, token[token.lastgroup]
        if token.lastgroup == "quoted":
            self.text = re.sub(r'\\(?:(["\\])|\r?\n)', r"\1", self.text)
        elif self.text == "<":
            self._markup()
        elif token.lastgroup == "mark" or self.text.lower() in _KEYWORDS:
            self.kind = self.text.lower() or _END

    def _markup(self) -> None:
        depth = 0
        for bracket in re.compile("[<>]").finditer(self.source, self.start):
            depth += 1 if bracket[0] == "<" else -1
            if not depth:
                self.text, self.end = self.source[self.end : bracket.start()], bracket.end()
                return
        raise self._error("this '<' is never closed")

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.drawing.locate(self.start)}: {problem}")


def write_graph(graph: Export, stream: IO[bytes]) -> None:
    undirected = graph.columns.undirected
    vertices, edges = flattened(graph.vertices), flattened(graph.edges_as_given)
    source, target = _quoted(pl.col("source")), _quoted(pl.col("target"))
    edge = pl.format("{} -- {}" if undirected else "{} -> {}", source, target)
    stream.write(b"graph {\n" if undirected else b"digraph {\n")
    write_lines(vertices, _statement(_quoted(pl.col("id")), vertices.columns, 1), stream)
    write_lines(edges, _statement(edge, edges.columns, 2), stream)
    stream.write(b"}\n")


def _statement(subject: pl.Expr, names: list[str], ids: int) -> pl.Expr:
    attributes = [
        pl.format(" [{}={}]", _quoted(pl.lit(name)), _quoted(pl.nth(position)))
        for position, name in enumerate(names[ids:], ids)
    ]
    return pl.concat_str(pl.lit("  "), subject, *attributes, pl.lit(";"), ignore_nulls=True)


def _quoted(value: pl.Expr) -> pl.Expr:
    return pl.format('"{}"', value.cast(pl.String).str.replace_all(r'["\\]', r"\$0"))
