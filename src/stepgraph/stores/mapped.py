"""`.sg`: a graph as it lies in memory, so that it opens at once and need not fit there.

The file is eight magic bytes, then sections that each start at a multiple of 64 bytes,
then a JSON index of them, then the index's length as a little-endian uint64. A section is a
little-endian array or, for a column of anything but numbers with no nulls, an Arrow IPC stream.
Polars trusts the sizes in a stream, so the index has the CRC-32 of each, by its start.
"""

import io
import json
import shutil
import tempfile
import zlib
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import numpy as np
import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.reader import Share
from stepgraph.formats.registry import SG_MAGIC
from stepgraph.graph.adjacency import Adjacency
from stepgraph.graph.build import Profile
from stepgraph.graph.columns import Columns
from stepgraph.graph.csr import is_sound
from stepgraph.graph.ids import Ids
from stepgraph.graph.shard import Shard
from stepgraph.native import Span
from stepgraph.stores.atomic import atomic_file
from stepgraph.stores.files import find_files, reading
from stepgraph.stores.places import Location, local_path, printable

VERSION = 1
_BLOCK = 1 << 22


def write(shard: Shard, profile: Profile, location: Location, overwrite: bool) -> None:
    with atomic_file(location, overwrite) as file:
        file.write(SG_MAGIC)
        first = shard.ids.first_of_run
        checksums: dict[str, int] = {}
        column = partial(_write_column, file, checksums)
        index = {
            "version": VERSION,
            "undirected": profile.undirected,
            "symmetric": profile.symmetric,
            "unlisted": profile.unlisted,
            "negative": profile.locate_negative is not None,
            "ids": column(shard.ids.series) if first is None else first,
            "offsets": column(pl.Series(shard.out.offsets)),
            "targets": _write_array(file, shard.out.targets),
            "nodes": {name: column(values) for name, values in shard.nodes.items()},
            "edges": {name: column(values) for name, values in shard.out.columns.items()},
            "checksums": checksums,
        }
        encoded = json.dumps(index).encode()
        file.write(encoded + len(encoded).to_bytes(8, "little"))


def _write_array(file: IO[bytes], array: Span, kind: str | None = None) -> list[Any]:
    file.write(bytes(-file.tell() % 64))
    start, dtype = file.tell(), array.dtype.newbyteorder("<")
    for first in range(0, len(array), _BLOCK):
        file.write(array[first : first + _BLOCK].astype(dtype, copy=False).data)
    return [kind or dtype.str, start, file.tell()]


def _write_column(file: IO[bytes], checksums: dict[str, int], column: pl.Series) -> list[Any]:
    if column.dtype in (pl.Int32, pl.Int64, pl.Float64) and not column.has_nulls():
        return _write_array(file, column.to_numpy())
    stream = io.BytesIO()
    column.to_frame("column").write_ipc_stream(stream, compat_level=pl.CompatLevel.oldest())
    place = _write_array(file, np.frombuffer(stream.getbuffer(), np.uint8), "arrow")
    checksums[str(place[1])] = zlib.crc32(stream.getbuffer())
    return place


def size(location: Location) -> int:
    return sum(file.size for file in find_files(location))


def _mapped(location: Location) -> Span:
    """A file that is not on this machine is first copied to a temporary one."""
    if (path := local_path(location)) is not None and location != "-":
        return np.asarray(np.memmap(path, np.uint8, "r"))
    with tempfile.TemporaryFile() as copy, find_files(location)[0].open_raw() as remote:
        shutil.copyfileobj(remote, copy, _BLOCK)
        copy.flush()
        return np.asarray(np.memmap(copy, np.uint8, "r"))


def open_graph(location: Location) -> tuple[Shard, Profile]:
    name = printable(location)
    with reading(location):
        try:
            return _graph(_mapped(location), name)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            raise InputError(f"{name} is cut short or damaged: convert the graph again") from None


def _graph(content: Span, name: str) -> tuple[Shard, Profile]:
    if content[:8].tobytes() != SG_MAGIC:
        raise InputError(f"{name} is not a graph that `stepgraph convert` wrote")
    index = json.loads(content[-8 - int(content[-8:].view("<u8")[0]) : -8].tobytes())
    if index["version"] > VERSION:
        raise InputError(f"{name} is from a newer stepgraph: upgrade to read it")

    def array(kind: str, start: int, stop: int) -> Span:
        return content[start:stop].view(kind)

    def column(title: str, kind: str, start: int, stop: int) -> pl.Series:
        if kind != "arrow":
            return pl.Series(title, array(kind, start, stop))
        stream = content[start:stop].tobytes()
        if "checksums" in index and index["checksums"][str(start)] != zlib.crc32(stream):
            raise ValueError("a section has changed")
        return pl.read_ipc_stream(stream).to_series().alias(title)

    nodes, edges = (
        {title: column(title, *place) for title, place in index[kind].items()}
        for kind in ("nodes", "edges")
    )
    out, first = Adjacency(array(*index["offsets"]), array(*index["targets"]), edges), index["ids"]
    ids = Ids(range(first, first + out.size) if isinstance(first, int) else column("id", *first))
    lengths = {len(ids) - out.size, *(len(each) - out.size for each in nodes.values())}
    lengths |= {len(each) - len(out.targets) for each in edges.values()}
    if lengths != {0} or not is_sound(out.offsets, out.targets):
        raise ValueError("the sections do not fit each other")
    shard = Shard(ids, nodes, out, np.array([0, out.size]), symmetric=index["symmetric"])
    return shard, replace(
        Profile.of(shard),
        undirected=index["undirected"],
        description="stepgraph's own form",
        unlisted=index["unlisted"],
        locate_negative=name.strip if index["negative"] else None,
    )


@dataclass(frozen=True)
class Part:
    """Some of a file's vertices and their edges, as the columns that any input has."""

    location: Location
    options: ReadOptions
    index: int = 0
    count: int = 1

    def read(self) -> Columns:
        shard, profile = open_graph(self.location)
        own = Share(self.index, self.count).of(shard.size)
        columns = shard.columns(own.start, own.stop)
        if self.options.reverse:
            columns = replace(
                columns, edges=columns.edges.with_columns(source="target", target="source")
            )
        undirected = profile.undirected or self.options.undirected
        return replace(columns, undirected=undirected, description=profile.description)
