"""The vertices, edges and checked values that a program sees under the debug engine."""

import inspect
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import TYPE_CHECKING, Any

import numpy as np

from stepgraph.compiler.codes import Labels, RunCodes
from stepgraph.compiler.fields import Collection, Field, Scalar, misfit
from stepgraph.compiler.messages import COUNTER_NAMES
from stepgraph.graph.ids import Ids
from stepgraph.graph.shard import Direction, Shard
from stepgraph.model.chance import drawn
from stepgraph.model.values import NO_ID, Id
from stepgraph.runtime.history import counter_key
from stepgraph.runtime.job import Job
from stepgraph.runtime.tables import source_array

if TYPE_CHECKING:
    from stepgraph.engines.debug import DebugSession


class DebugCodes(RunCodes):
    """Ids are `Id` objects, which print as the graph's own."""

    def __init__(self, labels: Labels, ids: Ids) -> None:
        super().__init__(labels, ids)
        self.vertices = [Id(number, shown) for number, shown in enumerate(ids.series)]

    def pack_id(self, given: Any) -> int | None:
        if not isinstance(given, Id):
            raise TypeError(misfit(type(given).__name__, "Id"))
        return None if given is NO_ID else int(given._number)

    def unpack_id(self, number: int | None) -> Id:
        return NO_ID if number is None else self.vertices[number]


class _List(list[Any]):
    check: Any

    def append(self, value: Any) -> None:
        super().append(self.check(value))

    def insert(self, position: Any, value: Any) -> None:
        super().insert(position, self.check(value))

    def extend(self, values: Iterable[Any]) -> None:
        super().extend([self.check(value) for value in values])

    def __setitem__(self, position: Any, value: Any) -> None:
        super().__setitem__(position, self.check(value))


class ExactArray(np.ndarray[Any, Any]):
    """Gives Python's own numbers, where NumPy's would overflow in silence."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return item.item() if isinstance(item, np.generic) and self.dtype.kind != "u" else item


class _Set(set[Any]):
    check: Any

    def add(self, value: Any) -> None:
        super().add(self.check(value))

    def __repr__(self) -> str:
        return repr(set(self))


def stored(field: Field, value: Any, codes: DebugCodes) -> Any:
    """A value as it would be after a kernel had stored it. What would not fit raises."""
    if not isinstance(field, Collection):
        return field.unpack(field.pack(value, codes), codes)
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise field.refuse(value)
    items = (_Set if field.unique else _List)(stored(field.item, item, codes) for item in value)
    items.check = lambda item: stored(field.item, item, codes)
    return items


class DebugEdge:
    def __init__(self, job: Job, other: Id, columns: dict[str, Any]) -> None:
        vars(self).update(columns, other=other, _job=job)

    def __getattr__(self, name: str) -> Any:
        raise TypeError(self._job.schema.unknown_column(name))

    def __repr__(self) -> str:
        return f"Edge({', '.join(f'{n}={v!r}' for n, v in vars(self).items() if n != '_job')})"


class Edges:
    """Each vertex's edges in any direction, made when first asked for."""

    def __init__(self, job: Job, shard: Shard, codes: DebugCodes) -> None:
        self._job, self._shard, self._codes = job, shard, codes
        self._made: dict[Direction, tuple[list[int], list[DebugEdge]]] = {}

    def of(self, direction: Direction, vertex: int) -> list[DebugEdge]:
        if direction not in self._made:
            self._made[direction] = self._make(direction)
        offsets, edges = self._made[direction]
        return edges[offsets[vertex] : offsets[vertex + 1]]

    def _make(self, direction: Direction) -> tuple[list[int], list[DebugEdge]]:
        job, codes = self._job, self._codes
        adjacency = self._shard.edges(direction, job.schema.edge_columns)
        size, columns = len(adjacency.targets), {}
        for name, source in job.schema.edge.items():
            array = source_array(
                job, source, adjacency.columns.get(source.column or ""), size, f"Edge.{name}"
            )
            columns[name] = [source.field.unpack(item, codes) for item in array.tolist()]
        return adjacency.offsets.tolist(), [
            DebugEdge(job, codes.vertices[target], {n: values[at] for n, values in columns.items()})
            for at, target in enumerate(adjacency.targets.tolist())
        ]


class DebugVertex:
    _session: "DebugSession"
    _index: int

    def __init__(self, session: "DebugSession", index: int) -> None:
        vars(self).update(_session=session, _index=index)

    def __getattribute__(self, name: str) -> Any:
        if name not in ("_session", "_index", "__dict__"):
            session = self._session
            if name in session.state:
                return session.state[name][self._index]
            if name in session.schema.forbidden or not hasattr(DebugVertex, name):
                raise AttributeError(session.schema.unknown_member(name))
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        session = self._session
        if name not in session.state:
            raise AttributeError(session.schema.unknown_member(name))
        field = session.schema.state[name].field
        session.state[name][self._index] = stored(field, value, session.codes)

    def __repr__(self) -> str:
        state = "".join(
            f", {name}={column[self._index]!r}" for name, column in self._session.state.items()
        )
        return f"Vertex(id={self._session.codes.vertices[self._index]!r}{state})"

    id = property(lambda v: v._session.codes.vertices[v._index])
    superstep = property(lambda v: v._session.order.superstep)
    num_vertices = property(lambda v: v._session.size)
    scratch = property(lambda v: v._session.scratch)
    totals = property(lambda v: v._session.totals)
    edges = property(lambda v: v._session.edges.of("out", v._index))
    in_edges = property(lambda v: v._session.edges.of("in", v._index))
    out_degree = property(lambda v: len(v._session.edges.of("out", v._index)))
    in_degree = property(lambda v: len(v._session.edges.of("in", v._index)))

    def _post(self, target: Id, message: Any) -> None:
        session = self._session
        if session.order.reducing:
            raise RuntimeError("reduce cannot send messages; send them in map")
        session.posts.append((self._index, int(target._number), session.message(message)))

    def random(self, seed: int = 0) -> float:
        session = self._session
        session.draws += 1
        turn = (2 * session.order.superstep + session.order.reducing) * session.schema.synchronous
        return drawn((stored(Scalar(int), seed, session.codes), self._index, turn, session.draws))

    def broadcast(self, message: Any) -> None:
        session = self._session
        message = session.message(message)
        for edge in session.edges.of(session.schema.direction, self._index):
            self._post(edge.other, session.program.along(message, edge))

    def broadcast_across(self, message: Any) -> None:
        self._session.message(message)

    def send(self, to: Id, message: Any) -> None:
        session = self._session
        if session.codes.pack_id(to) is None:
            raise ValueError("a message cannot be sent to NO_ID")
        if session.schema.schedule == "topological" and all(
            edge.other != to for edge in session.edges.of(session.schema.direction, self._index)
        ):
            raise ValueError("under the topological schedule a message must follow an edge")
        self._post(to, message)

    def vote_to_halt(self) -> None:
        self._session.due.discard(self._index)

    def settle(self) -> None:
        self._session.due.discard(self._index)
        self._session.settled.add(self._index)

    def count(self, counter: str | int | Enum, by: int = 1) -> None:
        session = self._session
        if not isinstance(counter, str | int | Enum):
            raise TypeError(f"{COUNTER_NAMES}, not by {type(counter).__name__}")
        key = counter_key(session.job.labels, counter)
        if key is None:
            raise ValueError(
                f"{counter!r} is new text. A counter's name must be in the program or the data"
            )
        session.counts[key] += stored(Scalar(int), by, session.codes)

    def add(self, aggregator: str, value: Any) -> None:
        self._session.add(aggregator, value)

    def emit(self, *values: Any, **named: Any) -> None:
        session, row = self._session, self._session.schema.row
        parameters = [
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in row
        ]
        given = inspect.Signature(parameters).bind(*values, **named).arguments
        checked = tuple(stored(field, given[name], session.codes) for name, field in row.items())
        session.rows.append((self._index, checked))


class DebugShard:
    whole = True

    def __init__(self, session: "DebugSession") -> None:
        self._session, self.superstep = session, session.order.superstep

    def __len__(self) -> int:
        return self._session.size

    def __iter__(self) -> Iterator[DebugVertex]:
        return (self[position] for position in range(len(self)))

    def __contains__(self, vertex: Id) -> bool:
        return self._session.codes.pack_id(vertex) is not None

    def index(self, vertex: Id) -> int:
        if vertex not in self:
            raise IndexError("the vertex is not in this shard")
        return int(vertex._number)

    def __getitem__(self, vertex: Id | int) -> DebugVertex:
        position = self.index(vertex) if isinstance(vertex, Id) else range(len(self))[vertex]
        return DebugVertex(self._session, position)
