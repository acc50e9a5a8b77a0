"""The two base classes of vertex programs."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from stepgraph.errors import InputError
from stepgraph.model.vertex import Shard, Step, Vertex


def parameter_names(cls: type) -> list[str]:
    """The names that a program's classes annotate."""
    own = [base for base in cls.__mro__[::-1] if base.__module__ != __name__]
    names = [name for base in own for name in inspect.get_annotations(base)]
    return [name for name in dict.fromkeys(names) if not hasattr(Program, name)]


class BaseProgram:
    """What `Program` and `MapReduce` share. Annotated attributes are parameters."""

    State: ClassVar[Any] = None
    """A class whose annotated fields each vertex keeps. One with no default is a node column."""

    Message: ClassVar[Any] = None
    """The type of messages."""

    Edge: ClassVar[Any] = None
    """A class that gives edge columns a type, or a default for graphs that lack them."""

    Totals: ClassVar[Any] = None
    """A class of aggregators, such as `lost: float = sg.Sum`."""

    Row: ClassVar[Any] = None
    """A class whose annotated fields `v.emit` fills. The table then has these rows."""

    combine: ClassVar[Any] = None
    """`min`, `max`, `sum`, or an associative and commutative function of two messages."""

    direction: ClassVar[str] = "out"
    """The edges that a broadcast follows: `out`, `in` or `both`."""

    every_vertex: ClassVar[bool] = False
    """Whether a vertex that emits no `Row` gets one of nulls."""

    stop_if_repeating: ClassVar[bool] = False
    """Whether to stop, as `oscillating`, when all the state is as it was after an earlier step."""

    max_supersteps: ClassVar[int | None] = None
    """Where to stop, as `capped`, unless the run sets its own limit."""

    def __init__(self, **parameters: Any) -> None:
        known = parameter_names(type(self))
        for name, value in parameters.items():
            if name not in known:
                raise InputError(
                    f"{type(self).__name__} has no parameter '{name}'. "
                    f"It has: {', '.join(known) or 'none'}"
                )
            setattr(self, name, value)

    def along(self, message: Any, edge: Edge) -> Any:
        """What a broadcast becomes on one edge."""
        return message

    def setup(self) -> None:
        """Plain Python, run once before the first superstep, to load side files into parameters."""

    def master(self, step: Step) -> None:
        """Plain Python, run after each superstep. It may assign to parameters."""


class Program(BaseProgram):
    """A vertex computes until it votes to halt, and a message wakes it."""

    schedule: ClassVar[str] = "synchronous"
    """Or `topological`: once, after all parents. Or `monotone`: in any order, small first."""

    skip_cycles: ClassVar[bool] = False
    """Topological: whether the vertices on or after a cycle just never compute, with no error."""

    def compute(self, v: Vertex, messages: Sequence[Any]) -> None:
        """What one vertex does with the messages that were sent to it."""
        v.vote_to_halt()

    def sweep(self, shard: Shard) -> None:
        """A pass over a whole shard, after `compute` in each superstep."""


class MapReduce(BaseProgram):
    """Every vertex maps and then reduces in every iteration, until the counters say to stop."""

    def init(self, v: Vertex) -> None:
        """Run once, just before the vertex's first `map`."""

    def map(self, v: Vertex) -> None:
        """Send this iteration's messages."""

    def reduce(self, v: Vertex, values: Sequence[Any]) -> None:
        """Take in what this iteration's `map` sent to the vertex, which may be nothing."""

    def until(self, counters: Mapping[str, int]) -> bool:
        """Plain Python, run after each iteration: whether to stop. By default, after the first."""
        return True
