"""What the engine costs besides the work: start-up, compiling, a superstep, a call, checkpoints.

python benchmarks/overheads.py
"""

import compileall
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import polars as pl
from contenders import ROUNDS, Scipy
from workloads import prepare

import stepgraph as sg

EXAMPLES = Path(__file__).parents[1] / "examples"
FLOOR = "import numba\n@numba.njit(cache=True)\ndef f(x):\n    return x + 1\nf(1)\n"


def best(work, times=3):
    return min(timeit.repeat(work, number=1, repeat=times))


def python(*arguments, **environment):
    command, environment = [sys.executable, *arguments], os.environ | environment
    return lambda: subprocess.run(command, env=environment, check=True, capture_output=True)


def start_up(scratch):
    (scratch / "floor.py").write_text(FLOOR)
    job = ("-m", "stepgraph", "max-path", EXAMPLES / "house.csv")
    command = python(*job, STEPGRAPH_CACHE_DIR=str(scratch / "cache"))
    print(f"First ever run: {best(command, 1):.1f} s")
    floor = best(python(scratch / "floor.py"), 5)
    print(f"Start-up: {best(command, 5):.2f} s; Numba with one cached kernel: {floor:.2f} s")
    own = ("-m", "stepgraph", "run", EXAMPLES / "pagerank.py", EXAMPLES / "roads.csv")
    command = python(*own, STEPGRAPH_CACHE_DIR=str(scratch / "cache"))
    print(f"A program's first run: {best(command, 1):.1f} s")
    print(f"--help: {best(python('-m', 'stepgraph', 'max-path', '--help')):.2f} s")


def small_calls():
    ends = np.sort(np.random.default_rng(0).choice(100, (400, 2)), axis=1)
    graph = sg.Graph(pl.DataFrame(ends[ends[:, 0] < ends[:, 1]], ["source", "target"]))
    for job in (sg.max_path, sg.components, sg.pagerank, sg.communities, sg.triangles):
        seconds = best(lambda job=job: job(graph), 200)
        print(f"{job.__name__} on 100 vertices: {seconds * 1e3:.2f} ms")


def sparse_superstep():
    given = prepare("chain", "large", "bfs")
    graph = sg.read(given["edges"])
    steps = sg.bfs(graph, source=given["source"]).supersteps
    seconds = best(lambda: sg.bfs(graph, source=given["source"]))
    print(f"A sparse superstep: {seconds / steps * 1e9:.0f} ns")


def own_program(scratch):
    given = prepare("kron", "large", "pagerank")
    program, graph = runpy.run_path(EXAMPLES / "pagerank.py")["PageRank"], sg.read(given["edges"])
    works = lambda: sg.run(program(iterations=ROUNDS), graph), Scipy(given).pagerank()[0]
    ours, theirs = np.min([[best(work, 1) for work in works] for _ in range(12)], axis=0)
    print(f"examples/pagerank.py: {ours:.2f} s, {theirs / ours:.1f}x SciPy")
    for threads in (1, 2):
        seconds = best(lambda threads=threads: sg.pagerank(graph, iterations=20, threads=threads))
        print(f"pagerank on {threads} threads: {seconds:.2f} s")
    plain = best(lambda: sg.pagerank(graph, iterations=500), 1)
    saved = best(lambda: sg.pagerank(graph, iterations=500, checkpoint=scratch / "saved"), 1)
    print(f"500 rounds: {plain:.1f} s, and {saved:.1f} s with checkpoints")


def interrupt():
    edges = prepare("kron", "large", "pagerank")["edges"]
    command = [sys.executable, "-m", "stepgraph", "pagerank", edges, "--iterations", "100000"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        time.sleep(4)
        process.send_signal(signal.SIGINT)
        print(f"Ctrl-C: {best(process.wait, 1):.2f} s")


if __name__ == "__main__":
    compileall.compile_dir(Path(sg.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        start_up(Path(folder))
        small_calls()
        sparse_superstep()
        own_program(Path(folder))
        interrupt()
