"""One contender at one job, in a process of its own.

    python benchmarks/contenders.py CONTENDER JOB WORKLOAD_JSON REPEATS

A job is a method that builds the contender's graph, and returns the work to time and a check. That
gives a value which is the same for all that have the right answer, or None where the contender
defines the job in another way.
"""

import json
import sys
import time
from functools import partial

from peers import ROUNDS, VOTES, Duckdb, Igraph, Networkit, Networkx, Rustworkx, Scipy


class Stepgraph:
    def __init__(self, given):
        import stepgraph

        self.sg, self.given, self.source = stepgraph, given, given["source"]
        self.graph = stepgraph.read(given["edges"], given["nodes"], undirected=given["undirected"])

    def max_path(self):
        return lambda: self.sg.max_path(self.graph), lambda result: result.total

    def roots(self):
        return lambda: self.sg.roots(self.graph), self._written

    def _written(self, result):
        result.write(self.given["output"], overwrite=True)
        return result.table["depth"].sum()

    def bfs(self):
        work = partial(self.sg.bfs, self.graph, source=self.source)
        return work, lambda result: result.table["depth"].count()

    def shortest_paths(self):
        work = partial(self.sg.shortest_paths, self.graph, source=self.source)
        return work, lambda result: result.table["distance"].sum()

    def pagerank(self):
        work = partial(self.sg.pagerank, self.graph, iterations=ROUNDS)
        return work, lambda result: result.table["rank"].max()

    def components(self):
        return lambda: self.sg.components(self.graph), lambda result: result.components

    def strong(self):
        return lambda: self.sg.components(self.graph, strong=True), lambda result: result.components

    def communities(self):
        return lambda: self.sg.communities(self.graph, iterations=VOTES), lambda _: None

    def diffuse(self):
        return lambda: self.sg.diffuse(self.graph, max_supersteps=VOTES), lambda _: None

    def triangles(self):
        return lambda: self.sg.triangles(self.graph), lambda r: r.table["clustering"].sum()


CONTENDERS = {
    cls.__name__.lower(): cls
    for cls in (Stepgraph, Scipy, Networkit, Igraph, Rustworkx, Duckdb, Networkx)
}


def main(name, job, given, repeats):
    """Print the check value as soon as there is one, and then the best time of more runs."""
    work, check = getattr(CONTENDERS[name](json.loads(given)), job.replace("-", "_"))()
    started = time.perf_counter()
    found = work()
    best = time.perf_counter() - started
    value = check(found)
    print(json.dumps(value if value is None else float(value)), flush=True)
    del found
    sys.stdin.readline()
    deadline = time.perf_counter() + 1.5
    for _ in range(int(repeats)):
        if time.perf_counter() + best > deadline + 1.5:
            break
        started = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - started)
    print(best)


if __name__ == "__main__":
    main(*sys.argv[1:])
