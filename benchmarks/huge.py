"""Run max-path on a DAG of 500 million edges, and check its total against a plain loop.

python benchmarks/huge.py [EDGES]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
import polars as pl

DEGREE, PARTS = 10, 100


@numba.njit
def relax(totals, sources, targets, weights):
    for edge in range(len(sources)):
        totals[targets[edge]] = max(totals[targets[edge]], totals[sources[edge]] + weights[edge])


def write_parts(folder, edge_count):
    """The heaviest total. Edges come in a topological order that the shuffled ids hide."""
    random, size = np.random.default_rng(0), edge_count // DEGREE
    window = size // 100
    ids = random.permutation(size + window).astype(np.int32)
    totals = np.zeros(len(ids), np.int32)
    for part, block in enumerate(np.array_split(np.arange(size, dtype=np.int32), PARTS)):
        sources = block.repeat(DEGREE)
        targets = sources + random.integers(1, window, len(sources), np.int32)
        weights = random.integers(1, 100, len(sources), np.int32)
        relax(totals, sources, targets, weights)
        edges = {"source": ids[sources], "target": ids[targets], "weight": weights}
        pl.DataFrame(edges).write_parquet(folder / f"part-{part:05}.parquet", compression="lz4")
    return totals.max()


def main(edge_count=500_000_000):
    with tempfile.TemporaryDirectory() as folder:
        expected = write_parts(Path(folder), int(edge_count))
        started = time.perf_counter()
        command = [sys.executable, "-m", "stepgraph", "max-path", folder, "--json"]
        found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        seconds = time.perf_counter() - started
    assert found["total"] == expected
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(
        f"{found['vertices']:,} vertices, {found['edges']:,} edges: {seconds:.0f} s, {peak:.1f} GB"
    )
    print(found["seconds"])


if __name__ == "__main__":
    main(*sys.argv[1:])
