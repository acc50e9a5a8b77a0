"""Reading a graph from a table: planned by region or tablet, then read split by split."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.joining import join, no_edges
from stepgraph.formats.options import ReadOptions
from stepgraph.graph.columns import Columns
from stepgraph.native import hooks, threads
from stepgraph.stores.tables.address import Rows, resolve
from stepgraph.stores.tables.decoders import AddressDecoder, Decoder, LayoutDecoder
from stepgraph.stores.tables.layout import Location
from stepgraph.stores.tables.store import RefusalError, connect

_SPLITS_A_THREAD = 4


@dataclass(frozen=True)
class Split:
    """A range of rows, which any process that can reach the table can read."""

    decoder: Decoder
    rows: Rows

    def read(self) -> Columns:
        batches: list[Columns] = []
        labels: frozenset[str] = frozenset()
        with (
            connect(self.decoder.address, InputError) as store,
            contextlib.closing(store.scan(self.decoder.columns, self.rows)) as scan,
        ):
            for cells in _whole_rows(scan):
                hooks.poll(0)
                labels |= store.labels(cells)
                batches += self.decoder.decode(cells)
        return replace(
            join(batches or [Columns(no_edges())]),
            labels=labels,
            undirected=self.decoder.options.undirected,
            description=f"{self.decoder.address.scheme} table, {self.decoder.description}",
        )


def plan(location: Location, options: ReadOptions, pieces: int) -> list[Split]:
    """A split for each region or tablet, or for each run of them if there are over `pieces`."""
    address, layout = resolve(location)
    decoder = (
        LayoutDecoder(address, options, layout) if layout else AddressDecoder(address, options)
    )
    start, stop = rows = Rows(address.start, address.stop)
    with connect(address, InputError, check=decoder.columns) as store:
        for columns in decoder.required():
            with contextlib.closing(store.scan(columns, rows)) as scan:
                if next(scan, None) is None:
                    raise RefusalError(
                        f"no cell can be seen in {', '.join(map(str, columns))}; "
                        "check the spelling, the range of rows and auths="
                    )
        inner = [key for key in store.boundaries() if start < key and (not stop or key < stop)]
    starts = [start, *inner][:: math.ceil((len(inner) + 1) / pieces)]
    return [Split(decoder, Rows(*ends)) for ends in itertools.pairwise([*starts, stop])]


def read(
    location: Location, options: ReadOptions, progress: Callable[[int, int], object] | None = None
) -> Columns:
    """The whole graph. `progress` is told the splits read so far, and their total."""
    splits = plan(location, options, _SPLITS_A_THREAD * threads.count())
    waiting = enumerate(splits)
    done: dict[int, Columns] = {}

    def work() -> None:
        for index, split in waiting:
            done[index] = split.read()
            if progress:
                progress(len(done), len(splits))

    threads.together(work, min(len(splits), threads.count()))
    parts = [done[index] for index in range(len(splits))]
    return join(parts)


def _whole_rows(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same cells, cut only where a row ends."""
    held: list[pl.DataFrame] = []
    for batch in batches:
        last_row = batch.select((pl.col("row") == pl.col("row").last()).arg_max()).item()
        if last_row or (held and held[-1]["row"][-1] != batch["row"][0]):
            yield pl.concat([*held, batch[:last_row]])
            held = []
        held.append(batch[last_row:])
    if held:
        yield pl.concat(held)
