"""Time each large format from file to `Graph`, beside Polars' own parsers.

    python benchmarks/reading.py [--edges 16000000] [--only csv,parquet] [--folder DIR]

Every figure is the best of a few runs, each in a fresh process, on the same random graph.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import stepgraph as sg
from stepgraph.graph.columns import Columns
from stepgraph.stores.writing import write_graph

# name: file, format
CASES = {
    "csv": ("edges.csv", "csv"),
    "csv, text ids": ("text.csv", "csv"),
    "parquet": ("edges.parquet", "parquet"),
    "parquet, text ids": ("text.parquet", "parquet"),
    "jsonl": ("edges.jsonl", "jsonl"),
    "graphalytics": ("edges.e", "graphalytics"),
    "mtx": ("edges.mtx", "mtx"),
    "dimacs": ("edges.gr", "dimacs"),
    "adjacency": ("adjacency.txt", "adjacency"),
    "giraph-adjacency": ("giraph.txt", "giraph-adjacency"),
    "giraph-json": ("giraph.json", "giraph-json"),
    "hadoop": ("hadoop.txt", "hadoop"),
    "triangle": ("triangle.txt", "triangle"),
}
RUNS = 3
BARE = {"csv": pl.read_csv, "parquet": pl.read_parquet}


def make(name, path, edge_count):
    random, format = np.random.default_rng(0), CASES[name][1]
    if format == "triangle":
        rows = (random.integers(10, 100, n + 1) for n in range(int(edge_count**0.5)))
        path.write_text("".join(" ".join(map(str, row.tolist())) + "\n" for row in rows))
        return
    ids = pl.Series("id", np.arange(1, edge_count // 8 + 1))
    ends = {end: random.integers(1, len(ids) + 1, edge_count) for end in ("source", "target")}
    edges = pl.DataFrame({**ends, "weight": random.integers(1, 100, edge_count)})
    if name.endswith("text ids"):
        edges = edges.with_columns(pl.format("v{}", end).alias(end) for end in ends)
    graph = Columns(edges)
    if format in ("mtx", "dimacs"):
        graph = replace(graph, declared=ids)
    if format == "hadoop":
        nodes = pl.DataFrame({"id": ids, "weight": random.integers(1, 100, len(ids))})
        graph = Columns(edges.drop("weight"), nodes)
    write_graph(graph, path, format=format)


def measure(path, format, bare):
    """Seconds and peak megabytes of one read, after imports."""
    sg.Graph({"from": [1], "to": [2]})
    started = time.perf_counter()
    BARE[format](path) if bare else sg.read(path, format=format)
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def best(*arguments):
    runs = [apart(measure, *arguments) for _ in range(RUNS)]
    return [min(figures) for figures in zip(*runs, strict=True)]


def apart(function, *arguments):
    """Call a function of this file in a process of its own."""
    call = json.dumps([function.__name__, *arguments], default=str)
    command = [sys.executable, __file__, "--call", call]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def compare(names, edge_count, folder):
    print("| Format | MB | Seconds | Peak MB | Time against |\n|---|---|---|---|---|")
    csv_rate = None
    for name in names:
        file, format = CASES[name]
        path = folder / f"{edge_count}-{file}"
        if not path.exists():
            apart(make, name, path, edge_count)
        size = path.stat().st_size
        seconds, peak = best(path, format, False)
        csv_rate = csv_rate or seconds / size
        if format in BARE:
            against = f"{seconds / best(path, format, True)[0]:.1f}x Polars alone"
        else:
            against = f"{seconds / size / csv_rate:.1f}x csv, a byte"
        print(f"| {name} | {size / 1e6:.0f} | {seconds:.2f} | {peak:.0f} | {against} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--edges", type=int, default=16_000_000)
    parser.add_argument("--only", help="formats to time beside csv, separated by commas")
    parser.add_argument("--folder", type=Path, help="where to keep the files between runs")
    parser.add_argument("--call", type=json.loads, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.call:
        match given.call:
            case ["make", name, path, edge_count]:
                print(json.dumps(make(name, Path(path), edge_count)))
            case ["measure", *arguments]:
                print(json.dumps(measure(*arguments)))
        return
    wanted = given.only.split(",") if given.only else [format for _, format in CASES.values()]
    names = [name for name, (_, format) in CASES.items() if name == "csv" or format in wanted]
    with tempfile.TemporaryDirectory() as scratch:
        compare(names, given.edges, given.folder or Path(scratch))


if __name__ == "__main__":
    main()
