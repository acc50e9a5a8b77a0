"""A graph's columns from anywhere: files, tables, frames and other libraries, in any mix."""

import copy
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

from stepgraph.errors import InputError
from stepgraph.formats.joining import join_inputs
from stepgraph.formats.options import ReadOptions
from stepgraph.graph.columns import Columns
from stepgraph.stores import tables


class Split(Protocol):
    def read(self) -> Columns: ...


def is_location(given: object) -> bool:
    return isinstance(given, str | os.PathLike) or tables.is_table(given)


def is_mapped(given: object, format: str | None) -> bool:
    """Whether a location is of stepgraph's own form."""
    named = isinstance(given, str | os.PathLike) and os.fspath(given).lower().endswith(".sg")
    return format == "sg" or (format is None and named)


def _family(given: object, format: str | None = None) -> str:
    if tables.is_table(given) or is_mapped(given, format):
        return "table" if tables.is_table(given) else "mapped"
    package = type(given).__module__.partition(".")[0]
    return (
        "files" if is_location(given) else package if package in ("networkx", "scipy") else "frame"
    )


def read(
    edges: Any,
    nodes: Any,
    options: ReadOptions,
    progress: Callable[[int, int], object] | None = None,
) -> Columns:
    family = _family(edges, options.format)
    if nodes is None or (family in ("files", "frame") and family == _family(nodes)):
        return _read(family, edges, nodes, options, progress)
    parts = [(family, edges, None), (_family(nodes), None, nodes)]
    return join_inputs([_read(*part, options.for_one_table(), progress) for part in parts])


def _read(family: str, edges: Any, nodes: Any, options: ReadOptions, progress: Any) -> Columns:
    if family == "files":
        from stepgraph.stores import reading

        return reading.read(edges, nodes, options, progress)
    if family == "frame":
        from stepgraph.formats.frames import from_frames

        return from_frames(edges, nodes, options)
    if family == "table":
        return tables.read(nodes if edges is None else edges, options, progress)
    if edges is None:
        raise InputError("the nodes must be a table: a file, a data frame or a database table")
    if family == "mapped":
        from stepgraph.stores.mapped import Part

        return Part(edges, options).read()
    from stepgraph.formats import objects

    return (objects.from_networkx if family == "networkx" else objects.from_scipy)(edges, options)


def plan(edges: Any, nodes: Any, options: ReadOptions, pieces: int) -> tuple[list[Split], int]:
    """About `pieces` splits that any process can read, and their bytes if those are known."""
    from stepgraph.stores import mapped, reading

    families = _family(edges, options.format), nodes is not None and _family(nodes)
    if families[1] not in (False, "files", "table"):
        raise InputError("with a location for the edges, Spark needs one for the nodes too")
    splits: list[Split] = []
    own = options if families[1] in (False, families[0]) else options.for_one_table()
    located = [
        given if family == "files" else None
        for given, family in zip((edges, nodes), families, strict=True)
    ]
    files = reading.plan(located[0], located[1], own, pieces) if "files" in families else []
    size = sum({split.file.location: split.file.size for split in files}.values())
    if families[0] == "mapped":
        splits += [mapped.Part(edges, own, index, pieces) for index in range(pieces)]
        size += mapped.size(edges)
    for given, family in zip((edges, nodes), families, strict=True):
        if family == "table":
            splits += tables.plan(given, own, 1 << 20)
    edges_first = [*files, *splits] if families[0] == "files" else [*splits, *files]
    return edges_first, 0 if "table" in families else size


def verbatim(split: Split, columns: frozenset[str]) -> Split:
    """A split that leaves some columns of a text file as text."""
    from stepgraph.stores import reading

    if not isinstance(split, reading.Split):
        return split
    reader = copy.copy(split.reader)
    reader.verbatim = columns
    return replace(split, reader=reader)
