"""Writing a result from the executors: to part files, a database table or standard output."""

import os
import zlib
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import polars as pl

from stepgraph.engines.spark.places import require_written
from stepgraph.engines.spark.routing import by_owner
from stepgraph.engines.spark.shipping import Shipment
from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.tasks import Post
from stepgraph.errors import StepgraphError
from stepgraph.formats.reader import Share
from stepgraph.stores import tables as stores
from stepgraph.stores.outputs import Output
from stepgraph.stores.writing import atomic_folder, write_table


class Tables(Protocol):
    def __call__(self, use: Callable[[Post, pl.DataFrame], Any], width: int | None = None) -> Stage:
        """A stage in which `use` is given each shard's rows."""


def keep_table(post: Post, table: pl.DataFrame) -> list[str]:
    post.keep("table", table)
    return table.columns


def write(tables: Tables, shards: int, output: Output) -> None:
    if output.is_table:
        _write_cells(tables, output)
        return
    output.check()
    if output.location == "-":
        kept = tables(keep_table).cached()
        kept.run()  # Nothing is printed unless all of it can be.
        write_table(kept.contents(), "-", format=output.format)
    elif output.is_part:
        _write_parts(tables, shards, output, os.path.dirname(output.location))
    else:
        with atomic_folder(output.location, output.overwrite) as folder:
            _write_parts(tables, shards, output, folder)


def _write_parts(tables: Tables, shards: int, output: Output, folder: str) -> None:
    parts = output.parts or shards

    def write_own(post: Post, table: pl.DataFrame) -> None:
        output.part(folder, post.index).write(table)

    def deal(post: Post, table: pl.DataFrame) -> None:
        """Shard i of n fills the parts from i/n to (i + 1)/n of the way through them."""
        owners = [(post.index * parts + slot) // shards for slot in range(parts)]
        for owner in dict.fromkeys(owners):
            first, last = owners.index(owner), owners.index(owner) + owners.count(owner) - 1
            start, stop = (Share(slot, parts).of(len(table)) for slot in (first, last))
            post.send(owner, "rows", table[start.start : stop.stop])

    if parts == shards:
        tables(write_own).run()
    else:
        tables(deal, parts).then(lambda post: write_own(post, pl.concat(post.all("rows")))).run()
    require_written(folder, parts)


def _write_cells(tables: Tables, output: Output) -> None:
    kept = tables(keep_table).cached()
    writer = stores.open_writer(
        output.location, kept.run()[0], labels=output.labels, drop_labels=output.drop_labels
    )
    shipment = Shipment(kept.context, writer)
    if writer.encoder.scatters:
        storing = _stored_by_row(kept, shipment)
    else:
        storing = kept.then(lambda post: shipment.open().write(post.one("table")))
    try:
        written = sum(storing.run())
    except StepgraphError as error:  # Other tasks may have stored their cells.
        raise stores.partly_written(str(error)) from error
    writer.finish(written)


def _stored_by_row(tables: Stage, writer: Shipment) -> Stage:
    """A stage that stores the cells, once those of each row have met in one task."""
    width = tables.width

    def deal(post: Post) -> None:
        cells = writer.open().encoder.encode(post.one("table"))
        post.keep("cells", cells.clear())
        for owner, own in by_owner(np.fromiter(map(zlib.crc32, cells["row"]), np.int64) % width):
            post.send(owner, "cells", cells[own])

    def store(post: Post) -> Any:
        return writer.open().put(writer.open().encoder.merged(pl.concat(post.all("cells"))))

    dealt = tables.then(deal, width=width)
    dealt.run()
    return dealt.then(store)
