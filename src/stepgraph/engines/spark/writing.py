"""Writing a result from the executors: to part files, a database table or standard output."""

import os
from collections.abc import Callable
from typing import Any, Protocol

import polars as pl

from stepgraph.engines.spark.places import require_written
from stepgraph.engines.spark.shipping import Shipment
from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.tasks import Post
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
    writer.finish(sum(kept.then(lambda post: shipment.open().write(post.one("table"))).run()))
