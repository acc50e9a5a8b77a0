"""A job in phases, which a master leads: the core number of each vertex of an undirected graph.

Phase k peels off the vertices that have at most k neighbours left, until there are none.

stepgraph run examples/cores.py examples/roads.csv --undirected
"""

import stepgraph as sg


class Cores(sg.Program):
    k: int = 0

    class State:
        core: int = 0
        _gone: int = 0

    Message = int
    combine = sum

    def compute(self, v, departures):
        v._gone += sum(departures)
        v.vote_to_halt()
        if v.out_degree - v._gone <= self.k:
            v.core = self.k
            v.broadcast(1)
            v.settle()

    def master(self, step):
        if step.quiet:
            self.k += 1
            step.wake_all()
