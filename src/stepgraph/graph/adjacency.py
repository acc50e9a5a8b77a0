"""Edges grouped by vertex (CSR), in one order whatever the order of the input's rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from stepgraph.graph.csr import group, is_symmetric, merge, sources_of
from stepgraph.graph.pieces import contiguous
from stepgraph.native import Span

_NO_GHOSTS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Adjacency:
    """The edges of vertex `v` are `offsets[v]` to `offsets[v + 1]`, by target, then by columns."""

    offsets: Span
    targets: Span
    """The vertices' numbers in the graph or, after `in_slots`, their slots in the shard."""
    columns: dict[str, pl.Series] = field(default_factory=dict)
    ghosts: Span = field(default_factory=lambda: _NO_GHOSTS)
    """The numbers, in order, of the slots that follow the shard's own vertices."""

    @classmethod
    def from_edges(
        cls, sources: Span, targets: Span, columns: dict[str, pl.Series], size: int
    ) -> "Adjacency":
        """Group edges whose sources are below `size`. It may take over the `targets` array."""
        return cls._grouped(sources, targets, columns, size, by_target=True)

    @classmethod
    def _grouped(
        cls, sources: Span, targets: Span, columns: dict[str, pl.Series], size: int, by_target: bool
    ) -> "Adjacency":
        if not columns:
            offsets, targets, _, _ = group(sources, targets, np.empty(0, np.int32), size, by_target)
            return cls(offsets, targets)
        (name, only), *others = columns.items()
        if not others and only.dtype in (pl.Int32, pl.Int64, pl.Float64) and not only.has_nulls():
            # A single column travels with its edges, which saves gathering it at random.
            values = contiguous(only)
            bits = values.view(f"i{values.itemsize}")
            offsets, targets, bits, _ = group(sources, targets, bits, size, by_target)
            return cls(offsets, targets, {name: pl.Series(name, bits.view(values.dtype))})
        rows = np.arange(len(sources), dtype=np.int32 if len(sources) < 2**31 else np.int64)
        offsets, targets, rows, repeats = group(sources, targets, rows, size, by_target)
        if repeats:
            _order_repeats(sources_of(offsets), targets, rows, pl.DataFrame(columns))
        return cls(offsets, targets, _gather(columns, rows))

    @classmethod
    def joined(cls, parts: Sequence["Adjacency"]) -> "Adjacency":
        """Of neighbouring ranges of vertices, in order."""
        offsets = np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]))
        columns = {
            name: pl.concat([part.columns[name] for part in parts]) for name in parts[0].columns
        }
        return cls(offsets, np.concatenate([part.targets for part in parts]), columns)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def sources(self) -> Span:
        return sources_of(self.offsets)

    def only(self, columns: Iterable[str]) -> "Adjacency":
        return replace(self, columns={name: self.columns[name] for name in columns})

    def part(self, start: int, stop: int) -> "Adjacency":
        """The edges of a range of vertices."""
        first, last = int(self.offsets[start]), int(self.offsets[stop])
        columns = {name: column[first:last] for name, column in self.columns.items()}
        return Adjacency(self.offsets[start : stop + 1] - first, self.targets[first:last], columns)

    def of(self, kept: Span) -> "Adjacency":
        """The edges that leave the vertices marked in `kept`."""
        degrees = np.diff(self.offsets)
        mask = np.repeat(kept, degrees)
        columns = {name: column.filter(mask) for name, column in self.columns.items()}
        return Adjacency(np.append(0, np.cumsum(degrees * kept)), self.targets[mask], columns)

    def transposed(self, size: int) -> "Adjacency":
        """The same edges grouped by their targets, which are below `size`."""
        return self._grouped(self.targets, self.sources(), self.columns, size, by_target=False)

    def is_symmetric(self) -> bool:
        """Whether each edge has a reverse of its own, for a whole graph."""
        return is_symmetric(self.offsets, self.targets)

    def merged(self, other: "Adjacency", *, only_new: bool) -> tuple["Adjacency", bool]:
        """With the edges of `other`, or only those to targets that a vertex has no edge to.

        Also says whether every target that the two share occurs equally often in both.
        """
        offsets, targets, rows, even = merge(
            self.offsets, self.targets, other.offsets, other.targets, only_new, bool(self.columns)
        )
        both = {name: pl.concat([own, other.columns[name]]) for name, own in self.columns.items()}
        return Adjacency(offsets, targets, _gather(both, rows)), even

    def in_slots(self, first: int, vertices: int) -> "Adjacency":
        """With the targets numbered for a shard that starts at vertex `first`."""
        own = slice(first, first + self.size)
        slot_of: Any
        if vertices <= 8 * len(self.targets):
            present = np.zeros(vertices, np.bool_)
            present[self.targets] = True
            present[own] = False
            ghosts, slot_of = np.flatnonzero(present), np.empty(vertices, np.uint32)
            slot_of[own] = np.arange(self.size)
            slot_of[ghosts] = np.arange(self.size, self.size + len(ghosts))
            return replace(self, targets=slot_of[self.targets], ghosts=ghosts)
        far = (self.targets < own.start) | (self.targets >= own.stop)
        ghosts, positions = np.unique(self.targets[far], return_inverse=True)
        slots = (self.targets - self.targets.dtype.type(first)).astype(np.uint32)
        slots[far] = positions + self.size
        return replace(self, targets=slots, ghosts=ghosts.astype(np.int64))


def _gather(columns: dict[str, pl.Series], rows: Span) -> dict[str, pl.Series]:
    return pl.DataFrame(columns).rechunk()[rows].to_dict() if columns else {}


def _order_repeats(sources: Span, targets: Span, rows: Span, columns: pl.DataFrame) -> None:
    """Put the `rows` of edges with the same two ends in the order of their columns."""
    again = np.append(False, (sources[1:] == sources[:-1]) & (targets[1:] == targets[:-1]))
    repeated = np.flatnonzero(again | np.roll(again, -1))
    keys = [pl.Series(np.cumsum(~again[repeated])), *columns[rows[repeated]]]
    frame = pl.DataFrame({str(position): key for position, key in enumerate(keys)})
    order = frame.select(pl.arg_sort_by(frame.columns)).to_series().to_numpy()
    rows[repeated] = rows[repeated][order]
