"""The compiled forms of `model.vertex`. A `Plan` adds each program's own fields to them."""

from typing import Any

from stepgraph.compiler.primitives import checked_add, convert, counter_key, from_word, to_word
from stepgraph.model.chance import drawn
from stepgraph.native import Span
from stepgraph.native.kinds import Value
from stepgraph.runtime import posting
from stepgraph.runtime.collections import checked
from stepgraph.runtime.layout import DUE, SETTLED, Lane, Run, key_of_number


class Self(Value):
    _run: Run


class Totals(Value):
    _run: Run


class Edge(Value):
    _run: Run
    _edges: Any
    _position: int
    _other: int

    @property
    def other(self) -> Any:
        return from_word(self._run.program.id, self._other)


class Edges(Value):
    _run: Run
    _edges: Any
    _start: int
    _stop: int

    def __len__(self) -> int:
        return self._stop - self._start

    def __getitem__(self, position: int) -> Any:
        edge = self._start + checked(position, len(self))
        other = posting.number_of(self._run, self._edges, self._edges.targets[edge])
        return self._run.program.Edge(self._run, self._edges, edge, other)


def _edges_of(run: Run, edges: Any, vertex: int) -> Any:
    return run.program.Edges(run, edges, edges.offsets[vertex], edges.offsets[vertex + 1])


class Scratch(Value):
    """One array a thread, of bytes so that it stays in the cache.

    What a call writes is noted, so that just that can be cleared.
    """

    _run: Run
    _cells: Span
    _scribbled: Any

    def _cell(self, vertex: Any) -> Any:
        number = to_word(convert(self._run.program.id, vertex))
        if number >= len(self._cells):
            raise IndexError("NO_ID has no place in the scratch array")
        return number

    def _lookup(self, vertex: Any) -> Any:
        return self._cells[self._cell(vertex)]

    def __setitem__(self, vertex: Any, value: Any) -> None:
        cell = self._cell(vertex)
        self._scribbled.append_if(self._cells[cell] == 0, cell)
        self._cells[cell] = convert(self._run.program.small_number, value)


class Vertex(Value):
    """A state field may hide any public member, so none of them uses another."""

    _run: Run
    _lane: Lane
    _index: int

    @property
    def id(self) -> Any:
        return from_word(self._run.program.id, self._run.first + self._index)

    @property
    def superstep(self) -> Any:
        return self._run.superstep

    @property
    def num_vertices(self) -> Any:
        return self._run.num_vertices

    @property
    def out_degree(self) -> Any:
        return self._run.out_offsets[self._index + 1] - self._run.out_offsets[self._index]

    @property
    def in_degree(self) -> Any:
        return self._run.in_degrees[self._index]

    @property
    def edges(self) -> Any:
        return _edges_of(self._run, self._run.out, self._index)

    @property
    def in_edges(self) -> Any:
        return _edges_of(self._run, self._run.into, self._index)

    @property
    def totals(self) -> Any:
        return self._run.program.Totals(self._run)

    @property
    def scratch(self) -> Any:
        return self._run.program.Scratch(self._run, self._lane.scratch, self._lane.scribbled)

    def random(self, seed: int = 0) -> float:
        run, lane = self._run, self._lane
        lane.draws += 1
        turn = (2 * run.superstep + run.reducing) * run.program.synchronous
        seed = convert(run.program.whole_number, seed)
        return drawn((seed, run.first + self._index, turn, lane.draws))

    def broadcast(self, message: Any) -> None:
        posting.broadcast(self._run, self._lane, self._index, message)

    def broadcast_across(self, message: Any) -> None:
        posting.broadcast_across(self._run, self._lane, self._index, message)

    def send(self, to: Any, message: Any) -> None:
        target = to_word(convert(self._run.program.id, to))
        posting.send(self._run, self._lane, self._index, target, message)

    def vote_to_halt(self) -> None:
        if self._run.program.synchronous:
            self._run.flags[self._index] &= ~DUE

    def settle(self) -> None:
        self._run.flags[self._index] = SETTLED

    def count(self, counter: Any, by: int = 1) -> None:
        key = counter_key(self._run.program.schema, counter, key_of_number)
        amount, counts = convert(self._run.program.whole_number, by), self._lane.counts
        if 0 <= key < len(counts):
            counts[key] = checked_add(counts[key], amount)
        else:
            _count_rare(self._run, self._lane, key, amount)

    def add(self, aggregator: Any, value: Any) -> None:
        self._run.program.add(aggregator, self._lane.tally.totals, value)


def _count_rare(run: Run, lane: Lane, label: int, amount: int) -> None:
    """Add to the label's last count, if that is still remembered."""
    cell = label & (len(lane.recent) - 1)
    position, counted = lane.recent[cell], lane.counted
    if position < counted.length and counted.items[position].label == label:
        counted.items[position].amount = checked_add(counted.items[position].amount, amount)
    else:
        lane.recent[cell] = counted.length
        note_count(run, counted, label, amount)


def note_count(run: Run, counted: Any, label: int, amount: int) -> None:
    position = counted.extend(1)
    count = counted.items[position]
    count.superstep, count.label, count.amount = run.superstep, label, amount


class Shard(Value):
    _run: Run
    _lane: Lane

    @property
    def superstep(self) -> Any:
        return self._run.superstep

    @property
    def whole(self) -> Any:
        return self._run.size == self._run.num_vertices

    def __len__(self) -> int:
        return int(self._run.size)

    def __contains__(self, vertex: Any) -> bool:
        number = to_word(convert(self._run.program.id, vertex))
        return bool(self._run.first <= number < self._run.first + self._run.size)

    def index(self, vertex: Any) -> Any:
        if vertex not in self:
            raise IndexError("the vertex is not in this shard")
        return to_word(convert(self._run.program.id, vertex)) - self._run.first

    def __getitem__(self, position: int) -> Any:
        return self._run.program.Vertex(self._run, self._lane, checked(position, len(self)))

    def _lookup(self, vertex: Any) -> Any:
        return self._run.program.Vertex(self._run, self._lane, self.index(vertex))
