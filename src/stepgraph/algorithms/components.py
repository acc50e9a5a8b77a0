"""Connected components, weak or strong.

Result: each vertex's `component`, named by its smallest id, and how many there are.

Method: union-find inside each shard, and then the smallest id spreads across the shards' borders.
Where every edge has a reverse, two edges a vertex are enough to find the giant component, whose
other edges need not be read (Sutton, Ben-Nun and Barak, 2018). Strong components are in `strong`.

Cost: at most one look at each edge, and a superstep for each border that an id must cross.
"""

from collections.abc import Sequence
from typing import Unpack

import stepgraph as sg
from stepgraph.algorithms.strong import strong_components

_SAMPLED = 2


def find(shard: sg.Shard, vertex: sg.Id) -> sg.Id:
    """The leader of a vertex's set. The way there is halved as it is walked."""
    leader: sg.Id = shard[vertex]._leader
    while leader != vertex:
        above = shard[vertex]._leader = shard[leader]._leader
        vertex, leader = above, shard[above]._leader
    return leader


def join(shard: sg.Shard, v: sg.Vertex, start: int, stop: int) -> None:
    """Put a vertex in one set with the far ends of some of its edges."""
    own, edges = find(shard, v.id), v.edges
    for position in range(start, min(stop, len(edges))):
        other = edges[position].other
        if other in shard and shard[other]._leader != own:
            other = find(shard, other)
            shard[max(own, other)]._leader = own = min(own, other)


class Weak(sg.Program):
    symmetric: bool

    class State:
        component: sg.Id = sg.NO_ID
        _leader: sg.Id = sg.NO_ID
        _offered: sg.Id = sg.NO_ID

    Message = sg.Id
    combine = min
    direction = "both"

    def compute(self, v: sg.Vertex, offers: Sequence[sg.Id]) -> None:
        if offers:
            v._offered = offers[0]
        else:
            v._leader = v.id
        v.vote_to_halt()

    def sweep(self, shard: sg.Shard) -> None:
        if shard.superstep == 0:
            self.unite(shard)
            return
        for v in shard:
            leader = shard[v._leader]
            leader._offered = min(leader._offered, v._offered)
        for v in shard:
            offered = shard[v._leader]._offered
            if offered < v.component:
                v.count("COMPONENTS", -(v.component == v.id))
                v.component = offered
                v.broadcast_across(offered)

    def unite(self, shard: sg.Shard) -> None:
        busiest, degree = sg.NO_ID, -1
        for v in shard:
            join(shard, v, 0, _SAMPLED if self.symmetric else v.out_degree)
            if v.out_degree > degree:
                busiest, degree = v.id, v.out_degree
        if self.symmetric:
            for v in shard:
                if v.out_degree > _SAMPLED and find(shard, v.id) != find(shard, busiest):
                    join(shard, v, _SAMPLED, v.out_degree)
        for v in shard:
            # A leader is the smallest of its set, so it has been through here already.
            v.component = v._leader = shard[v._leader]._leader
            v.count("COMPONENTS", v.component == v.id)
            v.broadcast_across(v.component)


class Components(sg.Result):
    answers = ("components",)
    components: int

    def pictures(self) -> "sg.Pictures":
        yield [self.sketch.groups("component", f"Components: {self.components:,}")]


@sg.algorithm
def components(
    graph: sg.Graph, *, strong: bool = False, **options: Unpack[sg.Options]
) -> Components:
    """Group the vertices that paths join: in either direction or, if `strong`, in both.

    >>> import stepgraph as sg
    >>> sg.components({"from": [1, 3], "to": [2, 4]}).table["component"].to_list()
    [1, 1, 3, 3]
    """
    if strong and not graph.undirected:
        result, count = strong_components(graph, **options)
    else:
        result = sg.run(Weak(symmetric=graph.undirected), graph, **options)
        count = result.counters["COMPONENTS"]
    return Components.of(result, components=count)
