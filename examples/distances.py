"""The least total edge weight from one vertex.

stepgraph run examples/distances.py examples/roads.csv -p source=Rome
"""

import math

import stepgraph as sg


class Distances(sg.Program):
    source: sg.Id

    class State:
        distance: float = math.inf

    Message = float
    combine = min

    def along(self, message, edge):
        return message + edge.weight

    def compute(self, v, messages):
        best = min(messages, default=0.0 if v.id == self.source else math.inf)
        if best < v.distance:
            v.distance = best
            v.broadcast(best)
        v.vote_to_halt()
