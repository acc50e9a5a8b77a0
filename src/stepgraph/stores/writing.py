"""Writing result tables and graphs to files."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from itertools import product, starmap
from pathlib import Path
from typing import IO

import polars as pl

from stepgraph.errors import OutputError
from stepgraph.formats import registry
from stepgraph.formats.compression import compressed
from stepgraph.formats.export import Export
from stepgraph.formats.registry import FORMATS, Format
from stepgraph.graph.columns import Columns
from stepgraph.stores.atomic import atomic_file, atomic_folder, require_free, writing
from stepgraph.stores.files import graphalytics_files
from stepgraph.stores.places import (
    Location,
    exists,
    is_folder,
    local_path,
    printable,
    resolve,
    scheme,
)

__all__ = ["atomic_file", "atomic_folder", "check_output", "write_graph", "write_table"]

_BATCH_ROWS = 1 << 20


def check_output(
    location: Location,
    *,
    overwrite: bool,
    inputs: Iterable[Location | None] = (),
    format: str | None = None,
    folder: bool | None = None,
) -> None:
    """Refuse, before any work, an output that could not be written or must not be.

    `folder` says whether it will be a folder or a file, if that is known yet.
    """
    chosen = registry.by_name(format) if format else registry.by_suffix(os.fspath(location))
    if chosen and chosen.name == "xlsx":
        registry.load("xlsx:require_extra")()
    if location == "-":
        return
    with writing(location):
        for given in filter(None, inputs):
            if any(starmap(_replaces, product(_with_partner(location), _with_partner(given)))):
                raise OutputError(
                    f"{printable(location)} would replace the input "
                    f"{printable(given)}: choose another output"
                )
    require_free(location, overwrite, folder)
    if (path := local_path(location)) is not None and (
        os.path.isfile(path) or not os.path.exists(path)
    ):
        above = next(parent for parent in Path(path).resolve().parents if parent.exists())
        if not (above.is_dir() and os.access(above, os.W_OK)):
            raise OutputError(f"{printable(location)} cannot be written: no folder there allows it")


def _with_partner(location: Location) -> list[Location]:
    """Either file of a Graphalytics graph stands for both."""
    pair = graphalytics_files(location)
    return [*pair[:2]] if pair else [location]


def _replaces(output: Location, given: Location) -> bool:
    """Whether the output exists, and is an input, a folder above one, or a part of one."""
    if given == "-":  # which the shell may have opened from a file
        with suppress(OSError, ValueError):
            opened = os.fstat(sys.stdin.fileno())
            same = os.path.samestat(opened, os.stat(local_path(output) or ""))
            return same and stat.S_ISREG(opened.st_mode)
        return False
    if scheme(output) != scheme(given) or not exists(output):
        return False
    ours, theirs = (local_path(place) or resolve(place)[1] for place in (output, given))
    if scheme(output) is None:
        ours, theirs = os.path.realpath(ours), os.path.realpath(theirs)
    if ours.count("/") < theirs.count("/") and not is_folder(output):
        return False
    pairs = zip(ours.split("/"), theirs.split("/"), strict=False)
    return all(name == pattern or fnmatchcase(name, pattern) for name, pattern in pairs)


def write_table(
    frames: pl.DataFrame | Iterable[pl.DataFrame],
    location: Location,
    *,
    format: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write one frame, or several with the same columns. `-` is standard output."""
    writer = table_writer(format_for(location, format))
    with _output(location, overwrite) as stream:
        registry.load(writer)(_batches(frames), stream)


def write_graph(
    columns: Columns,
    location: Location,
    *,
    format: str | None = None,
    overwrite: bool = False,
    nodes: Location | None = None,
) -> list[str]:
    """Write a graph, and its node table to `nodes` if that is given.

    Returns the names of any columns that the format has no place for. To lose a vertex or a
    weight is an error.
    """
    chosen = format_for(location, format)
    graph = Export(columns)
    left_out = graph.require_fit(chosen, separate_nodes=nodes is not None)
    with ExitStack() as outputs:  # Neither file appears unless both were written.
        stream = outputs.enter_context(_output(location, overwrite))
        if chosen.graph_writer:
            registry.load(chosen.graph_writer)(graph, stream)
        else:
            registry.load(table_writer(chosen))(_batches(graph.edges), stream)
        stream.flush()
        if chosen.name == "graphalytics":
            stream = outputs.enter_context(_output(_vertex_file(location), overwrite))
            registry.load("graphalytics:write_vertices")(graph, stream)
        if nodes is not None:
            writer = table_writer(format_for(nodes, None))
            stream = outputs.enter_context(_output(nodes, overwrite))
            registry.load(writer)(_batches(graph.vertices), stream)
    return left_out


def _vertex_file(location: Location) -> str:
    pair = graphalytics_files(location)
    if pair is None or pair[0] != os.fspath(location):
        raise OutputError("a Graphalytics graph is two files: name the output NAME.e")
    return pair[1]


def format_for(location: Location, name: str | None) -> Format:
    if name:
        return registry.by_name(name)
    if re.search(r"(?i)\.(json|zip|xls|xlsm|sg\.(gz|bz2|xz|zst))$", os.fspath(location)):
        advice = "end its name in .csv, .parquet, .jsonl or .xlsx, or give --output-format"
        raise OutputError(f"{printable(location)} names no format that is written: {advice}")
    return registry.by_suffix(os.fspath(location)) or FORMATS["csv"]


def table_writer(format: Format) -> str:
    if format.table_writer is None:
        choices = ", ".join(name for name, other in FORMATS.items() if other.table_writer)
        raise OutputError(f"{format.name} holds a graph, not a table: choose from {choices}")
    return format.table_writer


def _batches(frames: pl.DataFrame | Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Frames small enough to write between two chances of Ctrl-C."""
    for frame in [frames] if isinstance(frames, pl.DataFrame) else frames:
        yield from frame.iter_slices(_BATCH_ROWS) if frame.height else [frame]


@contextmanager
def _output(location: Location, overwrite: bool) -> Iterator[IO[bytes]]:
    if location == "-":
        with writing("standard output"):
            sys.stdout.flush()
            try:
                yield sys.stdout.buffer
            except OSError as error:
                if "Broken pipe" in str(error):  # Polars drops the error's number.
                    raise BrokenPipeError(errno.EPIPE, "the reader has gone") from error
                raise
            sys.stdout.buffer.flush()
        return
    with atomic_file(location, overwrite) as file:
        stream = compressed(file, os.fspath(location))
        try:
            yield stream
        finally:
            if stream is not file:
                stream.close()
