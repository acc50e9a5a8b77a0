"""Matrix Market and DIMACS, whose headers count the edges and the vertices, numbered from 1."""

import re
from collections.abc import Iterator
from typing import IO

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.dialect import Dialect
from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.fields import FieldParser
from stepgraph.formats.joining import no_edges
from stepgraph.formats.lines import LineReader
from stepgraph.formats.reader import Share
from stepgraph.formats.roles import Roles
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import edge_columns
from stepgraph.formats.text import Block, Head
from stepgraph.graph.columns import Columns

MAX_DECLARED_VERTICES = 300_000_000

_ROLES = Roles("source", "target", weight="weight")


class _NumberedReader(LineReader):
    vertices: int | None = None
    edges: int | None = None
    undirected = False
    parser: FieldParser

    def declare(self, vertices: int, edges: int, line: int) -> None:
        if vertices > MAX_DECLARED_VERTICES:
            raise InputError(
                f"{self.source.name}, line {line + 1}: the header declares {vertices:,} vertices, "
                f"and the limit is {MAX_DECLARED_VERTICES:,}. List the edges as CSV instead"
            )
        self.vertices, self.edges = vertices, edges
        self.splittable = False  # Only a reader of every edge can tell that some are missing.

    def read(self, stream: IO[bytes], share: Share) -> Iterator[Columns]:
        found = 0
        for batch in super().read(stream, share):
            found += batch.edges.height
            yield batch
        if self.edges not in (None, found):
            raise InputError(
                f"{self.source.name}: the header declares {self.edges:,} entries but there are "
                f"{found:,}. If the file is whole, correct its header"
            )
        ids = pl.int_range(1, (self.vertices or 0) + 1, dtype=pl.Int32, eager=True)
        yield Columns(no_edges(), declared=ids, undirected=self.undirected)

    def checked(self, rows: Rows) -> Columns:
        last = 2**63 - 1 if self.vertices is None else self.vertices
        ends = [rows[end].cast(pl.Int64, strict=False) for end in ("source", "target")]
        for ids in ends:
            if ids.has_nulls() or ids.lt(1).any() or ids.gt(last).any():
                problem = f"{{}} is not a vertex: they are numbered from 1 to {last:,}"
                rows.refuse(~ids.is_between(1, last).fill_null(False), problem, rows[ids.name])
        return edge_columns(rows.holding(rows.frame.with_columns(ends)), self.options)


class MatrixMarketReader(_NumberedReader):
    description = "Matrix Market, edges from row to column"

    def learn(self, head: Head) -> None:
        name = self.source.name
        banner = re.fullmatch(
            r"%%?matrixmarket\s+matrix\s+coordinate\s+(real|double|integer|pattern)"
            r"\s+(general|symmetric)",
            next((line.strip().lower() for line in head.lines if line.strip()), ""),
        )
        if banner is None:
            raise InputError(
                f"{name}, line 1: expected '%%MatrixMarket matrix coordinate', then real, "
                "integer or pattern, then general or symmetric. Other matrices are not graphs"
            )
        first = head.content[0] if head.content else ""
        line = next((n for n, text in enumerate(head.lines) if text.strip() == first), 0)
        sizes = re.fullmatch(r"([0-9]{1,30})\s+\1\s+([0-9]{1,30})", first)
        if sizes is None:
            problem = "expected the rows, columns and entries of a square matrix"
            raise InputError(f"{name}, line {line + 1}: {problem}")
        self.declare(int(sizes[1]), int(sizes[2]), line)
        self.start, self.undirected = head.offset(line + 1), banner[2] == "symmetric"
        names = ("source", "target", "weight")[: 2 if banner[1] == "pattern" else 3]
        self.parser = FieldParser(Dialect.spaced(names, _ROLES, head.content[1:], "%"))

    def parse(self, block: Block) -> Columns:
        return self.checked(self.parser.rows(block))


class DimacsReader(_NumberedReader):
    description = "DIMACS, edges from the first number of a line to the second"

    def learn(self, head: Head) -> None:
        for line, text in enumerate(head.lines):
            if text.startswith("p"):
                problem = re.fullmatch(r"p\s+\w+\s+([0-9]{1,30})\s+([0-9]{1,30})\s*", text)
                if problem is None:
                    expected = "expected 'p sp VERTICES EDGES'"
                    raise InputError(f"{self.source.name}, line {line + 1}: {expected}")
                self.declare(int(problem[1]), int(problem[2]), line)
                break
        first = next((line.split() for line in head.content if line[0] in "ae"), ["a"])
        self.kind, self.undirected = first[0][0], first[0] == "e"
        names = ("kind", "source", "target", "weight")[: max(len(first), 3)]
        self.parser = FieldParser(Dialect.spaced(names, _ROLES, head.content, "cp#"))

    def parse(self, block: Block) -> Columns:
        rows = self.parser.rows(block)
        kinds = rows["kind"].cast(pl.String)
        problem = f"expected a line that starts with {self.kind!r} or 'c', but found {{}}"
        rows.refuse(kinds.ne_missing(self.kind), problem, kinds)
        return self.checked(rows.holding(rows.frame.drop("kind")))


def write_matrix_market(graph: Export, stream: IO[bytes]) -> None:
    count, edges = graph.require_numbered("mtx"), graph.edges
    field = "pattern"
    if graph.weighted:
        field = "integer" if edges["weight"].dtype.is_integer() else "real"
    stream.write(f"%%MatrixMarket matrix coordinate {field} general\n".encode())
    stream.write(f"{count} {count} {edges.height}\n".encode())
    write_lines(edges, graph.spaced_edge(), stream)


def write_dimacs(graph: Export, stream: IO[bytes]) -> None:
    """An arc needs a length, and an edge with no weight counts 1."""
    stream.write(f"p sp {graph.require_numbered('dimacs')} {graph.edges.height}\n".encode())
    line = pl.format("a {}" if graph.weighted else "a {} 1", graph.spaced_edge())
    write_lines(graph.edges, line, stream)
