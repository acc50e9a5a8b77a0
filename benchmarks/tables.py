"""Scan and write rates on real HBase and Accumulo servers, beside what Python users have today.

    python benchmarks/tables.py [hbase] [accumulo] [--cells N]

Our scan ends with typed, checked edges. The peers only fetch each cell's row, qualifier and value.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from stepgraph.formats.options import ReadOptions
from stepgraph.graph.columns import Columns
from stepgraph.stores import tables

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers.accumulo import Accumulo
from servers.hbase import HBase

DEGREE = 10
SPLITS = ["2", "3", "4"]
PEER_WRITES = 200_000


def weighted_graph(cells):
    vertices = cells // DEGREE
    random = np.random.default_rng(0)
    source = np.repeat(np.arange(vertices), DEGREE)
    steps = random.integers(1, vertices // DEGREE, (vertices, DEGREE)).cumsum(axis=1).ravel()
    weight = random.integers(1, 1000, len(source))
    return pl.DataFrame({"source": source, "target": (source + steps) % vertices, "weight": weight})


def as_rows(edges):
    rows = {}
    for source, target, weight in edges.iter_rows():
        rows.setdefault(str(source), {})[f"cf:{target}"] = str(weight)
    return rows


def rate(work, runs=1):
    """Cells a second, at best, of `work`, which returns how many it handled."""
    rates = []
    for _ in range(runs):
        began = time.perf_counter()
        rates.append(work() / (time.perf_counter() - began))
    return max(rates)


def happybase_rates(server, table, rows):
    def scan():
        return sum(len(cells) for _, cells in client.table(table).scan(columns=["cf"]))

    def write():
        with client.table(empty).batch(batch_size=10_000) as batch:
            for row, cells in rows.items():
                batch.put(row, cells)
        return sum(map(len, rows.values()))

    empty = server.create(splits=SPLITS)
    with server.happybase() as client:
        return rate(scan, runs=2), rate(write)


def per_cell_rates(server, table, rows):
    def scan():
        count = 0
        with server.client.createScanner(table) as scanner:
            scanner.setBatchSize(100_000)
            for entry in scanner:
                key = entry.getKey()
                bytes(key.getRowData().toArray())
                bytes(key.getColumnQualifierData().toArray())
                bytes(entry.getValue().get())
                count += 1
        return count

    def write():
        server.put(empty, rows)
        return sum(map(len, rows.values()))

    empty = server.create(splits=SPLITS)
    return rate(scan), rate(write)


PEERS = {
    "hbase": (HBase, "happybase", happybase_rates),
    "accumulo": (Accumulo, "a call a cell", per_cell_rates),
}


def compare(name, edges):
    def write():
        tables.write_graph(Columns(edges), url)
        return edges.height

    def scan():
        found = tables.read(url, ReadOptions()).edges
        assert found.cast(pl.Int64).sum().equals(edges.sum())
        return found.height

    start, peer, peer_rates = PEERS[name]
    with tempfile.TemporaryDirectory() as folder, start(Path(folder)) as server:
        os.environ.update(server.environment)
        table = server.create(splits=SPLITS)
        url = server.url(table, "edges=cf")
        written = rate(write)
        server.flush(table)
        ours = rate(scan, runs=2), written
        theirs = peer_rates(server, table, as_rows(edges[:PEER_WRITES]))
    for job, our, their in zip(("scan", "write"), ours, theirs, strict=True):
        print(f"{name} {job}: {our:,.0f} cells/s; {peer} {their:,.0f}; {our / their:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("stores", nargs="*", default=PEERS, metavar="hbase|accumulo")
    parser.add_argument("--cells", type=int, default=5_000_000)
    arguments = parser.parse_args()
    for store in arguments.stores:
        compare(store, weighted_graph(arguments.cells))
