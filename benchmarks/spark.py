"""Measure the Spark engine, beside GraphX and GraphFrames on the same Spark and cores.

    python benchmarks/spark.py [--only pagerank,driver,triangle,dag,rounds,bytes] [--folder DIR]

Each measurement has a process and a session of its own, and starts its clock once the session is
up. `--folder` keeps the generated graphs for another run. It needs the `servers` extra and Maven.
"""

import argparse
import contextlib
import multiprocessing
import os
import re
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import stepgraph as sg
from stepgraph.stores.tables.jars import classpath

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import spark as cluster

CORES = len(os.sched_getaffinity(0))
ONE_MACHINE = {"spark.master": f"local[{CORES}]", "spark.driver.memory": "10g"}
GRAPHFRAMES = "io.graphframes:graphframes-spark4_2.13:0.12.3"
ROUNDS = 10


def measured(case, *arguments, settings=None):
    """What `case(session, *arguments)` returns in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_in_session, case, arguments, settings or {}).result()


def _in_session(case, arguments, settings):
    warnings.simplefilter("ignore", FutureWarning)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        cluster.running(Path(folder), cluster.SETTINGS | ONE_MACHINE | settings) as spark,
    ):
        return case(spark, *arguments)


def timed(function, *arguments, **keywords):
    started = time.perf_counter()
    value = function(*arguments, **keywords)
    return time.perf_counter() - started, value


def generated(folder, kind, size=None, **options):
    path = folder / f"{kind}{size or ''}.csv"
    if not path.exists():
        sg.generate(kind, path, size=size, **options)
    return path


def ours(spark, path):
    """Seconds to load, in all, and for one more round; and each vertex's rank."""
    output = spark.folder / "ranks.parquet"
    whole, result = timed(sg.pagerank, path, iterations=ROUNDS, engine="spark", output=output)
    a_round = result.history["seconds"][2:-1].mean()  # The first two also lay out the edges.
    return result.seconds["read"], whole, a_round, pl.read_parquet(output / "part-*")


def graphx(spark, path):
    java, context = spark._jvm.org.apache.spark, spark.sparkContext._jsc.sc()
    memory, tag = java.storage.StorageLevel.MEMORY_ONLY(), spark._jvm.scala.reflect.ClassTag.Int()
    load = java.graphx.GraphLoader.edgeListFile
    loading, graph = timed(load, context, str(path), False, CORES, memory, memory)

    def rank(rounds, output=None):
        ranked = java.graphx.lib.PageRank.run(graph, rounds, 0.15, tag, tag)
        if output:
            ranked.vertices().saveAsTextFile(str(output))

    whole = loading + timed(rank, ROUNDS, spark.folder / "ranks")[0]
    a_round = (timed(rank, 2 + ROUNDS)[0] - timed(rank, 2)[0]) / ROUNDS
    lines = pl.read_csv(spark.folder / "ranks/part-*", has_header=False, infer_schema=False)
    return loading, whole, a_round, lines.select(pl.all().str.strip_chars("()"))


def graphframes(spark, path):
    started = time.perf_counter()
    edges = spark.read.csv(str(path), "src long, dst long", sep=" ").cache()
    graph = spark._jvm.org.graphframes.GraphFrame.fromEdges(edges._jdf)
    graph.vertices().count()
    loading = time.perf_counter() - started
    ranked = graph.pageRank().resetProbability(0.15).maxIter(ROUNDS).run()
    ranked.vertices().write().parquet(str(spark.folder / "ranks"))
    whole = time.perf_counter() - started
    return loading, whole, None, pl.read_parquet(spark.folder / "ranks/part-*")


def shares(table):
    """The ranks in id order, scaled to add up to 1."""
    ranks = table.cast(pl.Float64).sort(table.columns[0])[:, 1].to_numpy()
    return ranks / ranks.sum()


def pagerank(folder):
    path = folder / "kron.txt"
    if not path.exists():
        edges = pl.scan_csv(generated(folder, "kron", 20))
        edges.sink_csv(path, separator=" ", include_header=False)
    jars = [jar for jar in classpath(GRAPHFRAMES).split(os.pathsep) if "graphframes-" in jar]
    kryo = {"spark.serializer": "org.apache.spark.serializer.KryoSerializer"}
    systems = {ours: {}, graphx: kryo, graphframes: kryo | {"spark.jars": ",".join(jars)}}
    measured(ours, generated(folder, "kron", 16))  # This fills the kernel cache.
    first = None
    for system, settings in systems.items():
        loading, whole, a_round, ranks = found = measured(system, path, settings=settings)
        _, our_whole, our_round, our_ranks = first = first or found
        np.testing.assert_allclose(shares(ranks), shares(our_ranks), rtol=1e-6)
        line = f"PageRank, {system.__name__}: load {loading:.1f} s, "
        line += f"whole {whole:.1f} s ({whole / our_whole:.1f}x)"
        print(line + (f", a round {a_round:.2f} s ({a_round / our_round:.1f}x)" if a_round else ""))


def _peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) >> 10


def _driver(spark, path):
    options = {"engine": "spark", "iterations": 3, "output": spark.folder / "ranks.parquet"}
    seconds, result = timed(sg.pagerank, path, **options)
    processes = spark.sparkContext._gateway.proc.pid, os.getpid()
    return seconds, result.summary()["edges"], *map(_peak_megabytes, processes)


def driver(folder):
    settings = {
        "spark.master": "local-cluster[2,1,2048]",
        "spark.executor.memory": "2g",
        "spark.driver.memory": "480m",
    }
    for path in (generated(folder, "kron", scale) for scale in (20, 22)):
        seconds, edges, java, python = measured(_driver, path, settings=settings)
        print(
            f"A driver with a 480 MB heap, {edges:,} edges in {path.stat().st_size >> 20:,} MB: "
            f"peak {java} MB in Java and {python} MB in Python, {seconds:.0f} s"
        )


def _max_path(spark, path, nodes, shards, most_seconds=np.inf):
    """Seconds, rounds, and the share of the vertices done when it ended or was stopped."""
    expected = sg.max_path(path, nodes=nodes, shards=2).total  # This also fills the kernel cache.
    graph, rounds = sg.read(path, nodes, engine="spark", shards=shards), []

    def watch(progress):
        if progress.total and progress.phase == "running":
            rounds.append(progress.done / progress.total)
            if time.perf_counter() - started > most_seconds:
                raise TimeoutError

    started, total = time.perf_counter(), None
    with contextlib.suppress(TimeoutError):
        total = sg.max_path(graph, progress=watch).total
    seconds = time.perf_counter() - started
    assert total in (None, expected)
    return seconds, len(rounds), rounds[-1]


def triangle(folder):
    nodes = folder / "triangle-nodes.csv"
    seconds, rounds, _ = measured(_max_path, generated(folder, "triangle", nodes=nodes), nodes, 8)
    print(f"max-path, triangle, 8 shards: {rounds} rounds, {seconds:.1f} s")


def dag(folder):
    path = generated(folder, "dag")
    cases = ("with", np.inf, {}), ("without", 30, {"spark.stepgraph.oneTask": "0"})
    for name, patience, settings in cases:
        seconds, rounds, done = measured(_max_path, path, None, 4, patience, settings=settings)
        line = (
            f"max-path, dag, 4 shards, {name} one task to finish: {rounds} rounds, {seconds:.1f} s"
        )
        print(line if done == 1 else f"{line}, and stopped at {done:.1%} of the vertices")


def _rounds(spark):
    ring = {"from": range(1000), "to": [*range(1, 1000), 0]}
    return sg.pagerank(ring, iterations=1010, engine="spark", shards=CORES).history["seconds"]


def rounds(_):
    seconds = measured(_rounds, settings={"spark.stepgraph.oneTask": "0"})
    early, late = seconds[10:20].mean(), seconds[1000:1010].mean()
    print(f"A round of a small graph: {early:.3f} s from the 10th, {late:.3f} s from the 1,000th")


def _bytes(spark, path, shards):
    context, readings = spark.sparkContext._jsc.sc(), []

    def now():
        context.listenerBus().waitUntilEmpty()
        cached = sum(each.memSize() + each.diskSize() for each in context.getRDDStorageInfo())
        return cached, context.statusStore().executorSummary("driver").totalShuffleWrite()

    def watch(progress):
        if progress.superstep:
            readings.append(now())

    graph = sg.read(path, engine="spark", shards=shards)
    _, loading = now()
    sg.pagerank(graph, iterations=4, progress=watch)
    (_, before), (cached, after) = readings[1:3]
    return graph.num_edges, loading, cached, after - before


def byte_counts(folder):
    for shards in (4, 32):
        settings = {"spark.ui.liveUpdate.period": "0", "spark.stepgraph.oneTask": "0"}
        edges, *counts = measured(_bytes, generated(folder, "kron", 20), shards, settings=settings)
        line = "{:.1f} shuffled to load, {:.1f} cached, {:.2f} shuffled a round"
        print(f"Bytes an edge, PageRank, {shards} shards:", line.format(*np.divide(counts, edges)))


PARTS = {each.__name__: each for each in (pagerank, driver, triangle, dag, rounds)}
PARTS["bytes"] = byte_counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default=",".join(PARTS))
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    if unknown := set(arguments.only.split(",")) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}: choose from {', '.join(PARTS)}")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.only.split(","):
            PARTS[name]((arguments.folder or Path(temporary)).absolute())


if __name__ == "__main__":
    main()
