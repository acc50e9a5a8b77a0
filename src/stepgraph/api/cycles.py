"""Naming a cycle, once the topological schedule has found that there is one."""

from collections.abc import Callable
from typing import Any

from stepgraph.api.result import Result
from stepgraph.errors import CycleError
from stepgraph.model.program import Program
from stepgraph.model.values import NO_ID, Id, Min

_MOST_SHOWN = 30


class Blame(Program):
    """Each vertex that never computed finds the smallest such vertex that it waits for."""

    class State:
        stuck: bool
        awaited: Id = NO_ID

    class Totals:
        first: Id = Min

    Message = Id
    combine = min

    def compute(self, v: Any, messages: Any) -> None:
        if v.stuck and v.superstep == 0:
            v.broadcast(v.id)
        elif v.stuck:
            v.awaited = messages[0]
            v.add("first", v.id)
        v.vote_to_halt()


class BlameBackwards(Blame):
    direction = "in"


def cycle_error(run: Callable[[Program], Result], forwards: bool) -> CycleError:
    """`run` runs a program on the graph, whose column `stuck` marks what never computed."""
    blamed = run(Blame() if forwards else BlameBackwards())
    route = blamed.trace("awaited", blamed.totals.first)
    cycle = route[route.index(route[-1]) : -1][:: -1 if forwards else 1]
    start = cycle.index(min(cycle))
    cycle = cycle[start:] + cycle[:start]
    shown = [*map(repr, cycle[:_MOST_SHOWN])]
    if len(cycle) > _MOST_SHOWN:
        shown.append(f"({len(cycle) - _MOST_SHOWN:,} more)")
    listed = " -> ".join([*shown, shown[0]])
    return CycleError(f"the graph has a cycle: {listed}. Remove one of its edges", cycle)
