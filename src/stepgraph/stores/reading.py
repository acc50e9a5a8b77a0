"""Reading a graph from files: planned from their heads, then read split by split."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from stepgraph.errors import InputError
from stepgraph.formats import registry
from stepgraph.formats.compression import decompressed
from stepgraph.formats.joining import join, join_inputs, no_edges
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.reader import Reader, Share
from stepgraph.formats.roles import require_column
from stepgraph.formats.sniffing import detect
from stepgraph.graph.columns import Columns
from stepgraph.graph.pieces import spilled
from stepgraph.native import memory
from stepgraph.stores.files import File, find_files, graphalytics_files
from stepgraph.stores.places import Location, exists, printable

Progress = Callable[[int, int], object]
_SPILL_BYTES = 16 << 20


@dataclass(frozen=True)
class Split:
    """A share of one file, which any process that can reach the file can read."""

    file: File
    share: Share
    reader: Reader
    """The reader of the input's first file."""

    def read(self) -> Columns:
        return _joined(self.reader, [batch for batch, _ in self.batches()])

    def batches(self) -> Iterator[tuple[Columns, int]]:
        """Each batch, and how far into the file it reached."""
        with self.file.open_raw() as raw:
            reader = self.reader
            if reader.source != self.file:
                reader = reader.sibling(self.file)
            share = self.share
            if not reader.splittable:  # A later file need not be like the first.
                if share.index:
                    return
                share = Share()
            for batch in reader.read(decompressed(raw, self.file.name), share):
                yield batch, self.file.size if raw.closed else raw.tell()


def plan(
    location: Location | None, nodes_location: Location | None, options: ReadOptions, pieces: int
) -> list[Split]:
    """About `pieces` splits, and at least one a file: those of the edges, then of the nodes."""
    return [split for part in _plan(location, nodes_location, options, pieces) for split in part]


def read(
    location: Location | None,
    nodes_location: Location | None,
    options: ReadOptions,
    progress: Progress | None = None,
) -> Columns:
    """The whole graph. `progress` is told the bytes read so far, and their total."""
    parts = _plan(location, nodes_location, options, 1)
    done, total = 0, sum(split.file.size for part in parts for split in part)
    inputs = []
    for part in parts:
        batches: list[Columns] = []
        waiting = _Waiting(total)
        for split in part:
            for batch, position in split.batches():
                batches.append(batch)
                waiting.add(batches)
                if progress:
                    progress(done + position, total)
            done += split.file.size
        inputs.append(_joined(part[0].reader, batches))
    if progress:
        progress(total, total)
    return join_inputs(inputs)


class _Waiting:
    """Moves the edges that have been read to temporary files, once memory is short."""

    def __init__(self, file_bytes: int) -> None:
        self._first = self._bytes = self._read = 0
        self._expected = file_bytes // 2

    def add(self, batches: list[Columns]) -> None:
        size = int(batches[-1].edges.estimated_size())
        self._bytes, self._read = self._bytes + size, self._read + size
        if self._bytes > _SPILL_BYTES:
            self._bytes = 0
            if memory.is_short(max(self._expected, self._read)):
                for position in range(self._first, len(batches)):
                    edges = spilled(batches[position].edges)
                    batches[position] = replace(batches[position], edges=edges)
                self._first = len(batches)
        memory.require(1)


def _joined(reader: Reader, batches: list[Columns]) -> Columns:
    columns = join(batches) if batches else Columns(no_edges())
    undirected = columns.undirected or reader.options.undirected
    return replace(reader.finish(columns), description=reader.description, undirected=undirected)


def _plan(
    location: Location | None, nodes_location: Location | None, options: ReadOptions, pieces: int
) -> list[list[Split]]:
    if location == nodes_location == "-":
        raise InputError("standard input can give the edges or the nodes, but not both")
    inputs = []
    if location is not None:
        files = _filled(location)
        format = registry.by_name(options.format) if options.format else detect(files, nodes=False)
        if format.name == "graphalytics" and len(files) == 1:
            files, vertices, options = _graphalytics(files[0], options)
            nodes_location = nodes_location or vertices
        inputs.append((files, registry.load(format.reader), False))
    if nodes_location is not None:
        files = _filled(nodes_location)
        inputs.append((files, registry.load(detect(files, nodes=True).reader), True))
    total = sum(file.size for files, _, _ in inputs for file in files)
    parts = []
    for files, kind, nodes in inputs:
        with files[0].open_raw():  # for its form of errors
            reader = kind(files[0], options, nodes)
        parts.append(list(_splits(files, reader, pieces / max(total, 1))))
    columns = [part[0].reader.names for part in parts]
    if None not in columns and not options.one_of_two:
        names = [name for names in columns for name in names or ()]
        require_column(names, options.weight_column, "--weight-column")
    return parts


def _filled(location: Location) -> list[File]:
    """Hadoop leaves an empty part for a task that had no rows."""
    files = [file for file in find_files(location) if not file.is_empty()]
    if not files:
        raise InputError(f"{printable(location)} is empty: it has neither a header nor any rows")
    return files


def _splits(files: Sequence[File], reader: Reader, per_byte: float) -> Iterator[Split]:
    for file in files:
        count = round(file.size * per_byte)
        if count <= 1 or not reader.splittable or file.content or file.is_compressed():
            count = 1
        yield from (Split(file, Share(index, count), reader) for index in range(count))


def _graphalytics(given: File, options: ReadOptions) -> tuple[list[File], str | None, ReadOptions]:
    """Either of `NAME.e` and `NAME.v` stands for both, and for `NAME.properties`."""
    if (files := graphalytics_files(given.location)) is None:
        return [given], None, options
    edges, vertices, properties = files
    for file in _if_present(properties):
        with file.open() as stream:
            if re.search(rb"(?im)^[^#\n]*\.directed\s*=\s*false", stream.read(1 << 20)):
                options = replace(options, undirected=True)
    return find_files(edges), vertices if _if_present(vertices) else None, options


def _if_present(location: str) -> list[File]:
    return (
        [file for file in find_files(location) if not file.is_empty()] if exists(location) else []
    )
