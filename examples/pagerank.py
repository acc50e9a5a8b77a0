"""PageRank as it is written for Giraph, with an aggregator for the rank that leaks.

stepgraph run examples/pagerank.py examples/roads.csv -p iterations=20
"""

import stepgraph as sg


class PageRank(sg.Program):
    iterations: int = 30

    class State:
        rank: float = 0.0

    class Totals:
        lost: float = sg.Sum

    Message = float
    combine = sum

    def compute(self, v, messages):
        if v.superstep == 0:
            v.rank = 1 / v.num_vertices
        else:
            v.rank = (0.15 + 0.85 * v.totals.lost) / v.num_vertices + 0.85 * sum(messages)
        if v.superstep == self.iterations:
            v.vote_to_halt()
        elif v.out_degree:
            v.broadcast(v.rank / v.out_degree)
        else:
            v.add("lost", v.rank)
