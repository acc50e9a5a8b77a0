"""The memory of one program on one shard, as the kernels see it.

A *slot* is an own vertex or, after those, a ghost: a vertex of another shard that an edge leads to.
A *lane* is a range of vertices with buffers of its own. Threads take lanes as they come free, but
the lanes depend only on the graph, so sums are made in the same order with any number of threads.
Lane 0 spans the whole shard, and does small supersteps alone.
"""

from typing import Any, TypeAlias

import numpy as np

from stepgraph.compiler.schema import Schema
from stepgraph.native.buffer import Blocks, buffer_of
from stepgraph.native.kinds import BYTE, FLOAT, INT, SLOT, Fixed, Kind, Number, SpanOf, Struct

Run: TypeAlias = Any
Lane: TypeAlias = Any

DUE, MAIL, HEARD, SETTLED = 1, 2, 4, 8
"""A slot's flags: it will compute; a message waits; it ever had one; it takes no more."""

MOST_MEMBERS = 8
TEAM_FRONTIER = 256
"""More vertices than this are worth a team."""

KEPT = 2048
"""What is fetched for so many vertices is still in the cache a phase later."""

COUNT = Struct({"superstep": INT, "label": INT, "amount": INT})
ARENA = Struct({"blocks": buffer_of(INT, Blocks), "start": INT, "next": INT, "stop": INT})


def key_of_number(number: int) -> int:
    """Where a counter is named by a whole number, its `label` is below zero."""
    if not -(10**18) < number < 10**18:
        raise OverflowError("a number that names a counter has at most 18 digits")
    return number - 10**18


def number_of_key(key: int) -> int:
    return key + 10**18


def _array(item: Kind) -> Kind:
    return Fixed(SpanOf(item))


def _each_fixed(fields: dict[str, Any]) -> Struct:
    return Struct({name: Fixed(field) for name, field in fields.items()})


class Layout:
    def __init__(self, schema: Schema, program: object) -> None:
        number = Number(schema.id.dtype)
        self.totals = Struct({name: field for name, (field, _) in schema.totals.items()})
        self.tally = Struct(
            {"superstep": INT, "active": INT, "messages": INT, "totals": self.totals}
        )
        self.row = Struct({"vertex": SLOT, "values": Struct(schema.row)})
        self.letter = Struct({"sender": number, "target": number, "message": schema.message})
        self.pool = Struct(
            {
                "round": INT,
                "letters": buffer_of(
                    Struct({"earlier": INT, "sender": INT, "message": schema.message})
                ),
            }
        )
        self.bin = buffer_of(self.letter)
        self.slots = buffer_of(SLOT)
        self.lane = Struct(
            {
                "start": INT,
                "stop": INT,
                "vertex": INT,  # the one that is computing, for error messages
                "frontier": self.slots,
                "upcoming": self.slots,
                "posts": buffer_of(self.letter),  # each broadcast and send, in the order made
                "edges": INT,  # how many letters the posts come to
                "irregular": INT,  # whether they hold a send, or two broadcasts of one vertex
                "last_sender": INT,
                "variety": INT,  # of its broadcasts, as `pulling.publish` finds it
                "staged": buffer_of(self.letter),
                "bins": SpanOf(self.bin),
                "freed": self.slots,  # topological: children to count down, staged
                "children": SpanOf(self.slots),  # and the same by owner, in a team
                "far": buffer_of(self.letter),  # for other shards
                "tally": self.tally,
                "counts": SpanOf(INT),  # of the first few labels
                "counted": buffer_of(COUNT),
                "recent": SpanOf(INT),  # where some labels are in that
                "rows": buffer_of(self.row),
                "scratch": SpanOf(BYTE),  # lent by the thread that has the lane
                "scribbled": buffer_of(INT),
                "draws": INT,  # of random numbers, in this call
                "mail": buffer_of(schema.message),  # scratch, like the next three
                "order": buffer_of(INT),
                "admitted": schema.message,
                "folded": schema.message,
                "kept": ARENA,  # the lists and sets of state and rows
                "even": ARENA,  # those of messages, by the round in which they were sent
                "odd": ARENA,
                "gap": Kind("gap", np.dtype("V64")),  # so that no two lanes share a cache line
            }
        )
        columns = {name: SpanOf(s.field) for name, s in schema.edge.items() if s.column}
        defaults = {name: s.field for name, s in schema.edge.items() if not s.column}
        edges = Struct(
            {
                "offsets": _array(INT),
                "targets": _array(SLOT),
                "ghosts": _array(INT),
                "columns": _each_fixed(columns),
            }
        )
        self.run = Struct(
            {
                "first": Fixed(INT),
                "size": Fixed(INT),
                "num_vertices": Fixed(INT),
                **dict.fromkeys(("route", "back", "out", "into"), edges),
                "edge_defaults": _each_fixed(defaults),
                "out_offsets": _array(INT),
                "in_degrees": _array(SLOT),
                "state": _each_fixed({name: SpanOf(s.field) for name, s in schema.state.items()}),
                "parameters": _each_fixed(schema.parameters),
                "totals": self.totals,
                "no_totals": self.totals,
                "flags": _array(BYTE),
                "waiting": _array(SLOT),  # topological: the parents yet to compute
                "inbox": _array(schema.message),  # with a combiner: each slot's one message
                "latest": _array(INT),  # without: the end of each vertex's chain in its pool
                "pools": _array(self.pool),
                "bin_shift": Fixed(INT),
                "sent": _array(schema.message),  # for a pull: what each vertex broadcast
                "posted": _array(BYTE),
                "next_sent": _array(schema.message),  # the same of this round, while `publishing`
                "next_posted": _array(BYTE),
                "all_posted": INT,
                "variety": INT,
                "publishing": Fixed(INT),  # whether broadcasts skip the posts
                "pulled": INT,  # whether the vertices are to fetch their own messages
                "lanes": _array(self.lane),
                "listed": INT,  # whether lane 0 lists every due vertex
                "members": Fixed(INT),  # of the team, if more than one
                "reach": Fixed(INT),  # how many times the next two a team takes on
                "crowd": Fixed(INT),  # more vertices than this are worth all threads
                "heavy": Fixed(INT),  # and so are more edges than this
                "dense": Fixed(INT),  # more edges than this are better pulled
                "horizon": FLOAT,  # monotone: messages beyond this wait
                "superstep": INT,
                "round": INT,
                "reducing": Fixed(INT),
                "tallies": buffer_of(self.tally),
                "counted": buffer_of(COUNT),
                "rows": buffer_of(self.row),
                "far": buffer_of(self.letter),
            },
            constants={"program": program},
        )
