"""The engine that runs a program as plain Python, one vertex at a time, for `print` and pdb.

It shares the driver and the declared types with the compiled engines, and nothing else.
"""

import bdb
import copy
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from stepgraph.compiler import messages
from stepgraph.compiler.fields import Array, Field
from stepgraph.engines.debug_objects import (
    DebugCodes,
    DebugShard,
    DebugVertex,
    Edges,
    ExactArray,
    stored,
)
from stepgraph.engines.local import LocalGraph, LocalOutcome
from stepgraph.errors import StepgraphError
from stepgraph.model.program import BaseProgram
from stepgraph.model.values import Min, Sum
from stepgraph.native import Span
from stepgraph.runtime import tables
from stepgraph.runtime.history import shown_totals
from stepgraph.runtime.job import Job, Order, Report, packed
from stepgraph.runtime.layout import COUNT
from stepgraph.runtime.plan import plan_for


def _read_only(program: BaseProgram) -> Any:
    """A copy whose attributes cannot be assigned, just as in compiled code."""

    def refuse(_: object, name: str, __: object) -> None:
        raise AttributeError(f"'{name}' cannot be changed here")

    made = copy.copy(program)
    made.__class__ = type(type(program).__name__, (type(program),), {"__setattr__": refuse})
    return made


class DebugSession:
    def __init__(self, graph: LocalGraph, job: Job) -> None:
        self._graph, self.job, self.schema = graph, job, job.schema
        self._plan, self.size = plan_for(job.schema), graph.shard.size
        self.codes = DebugCodes(job.labels, graph.ids)
        self.program = _read_only(job.program)
        for name in self.schema.parameters:
            self._set_parameter(name, getattr(job.program, name))
        self.state = {
            name: [self.unpacked(self.schema.state[name].field, item) for item in array.tolist()]
            for name, array in tables.first_state(job, graph.shard).items()
        }
        self.edges = Edges(job, graph.shard, self.codes)
        self._waiting = [0] * self.size
        if self._plan.topological:
            self._waiting = graph.shard.degrees(
                "in" if self.schema.direction == "out" else "out"
            ).tolist()
        self.due = {vertex for vertex in range(self.size) if not self._waiting[vertex]}
        self.settled: set[int] = set()
        self.rows: list[tuple[int, tuple[Any, ...]]] = []
        self._inbox: dict[int, list[tuple[int, Any]]] = defaultdict(list)
        self._best: dict[int, Any] = {}

    def unpacked(self, field: Field, item: Any) -> Any:
        return stored(field, field.unpack(item, self.codes), self.codes)

    def _set_parameter(self, name: str, value: Any) -> None:
        field = self.schema.parameters[name]
        if isinstance(field, Array):
            value = np.asarray(value).view(ExactArray)
            value.flags.writeable = False
        else:
            value = self.unpacked(field, packed(field, value, self.job.codes, name))
        vars(self.program)[name] = value

    def advance(self, order: Order) -> Report:
        self.order, self.posts = order, list[tuple[int, int, Any]]()
        self.counts: Counter[int] = Counter()
        self.totals = shown_totals(self.schema, self.codes, order.totals)
        self.adding = vars(shown_totals(self.schema, self.codes, self.job.no_totals))
        self._active = self._messages = 0
        for name, value in order.parameters.items():
            self._set_parameter(name, value)
        if order.waking:
            self.due = set(range(self.size)) - self.settled
        ran = order.superstep <= order.last_superstep
        with np.errstate(over="ignore", divide="raise"):
            if ran:
                self._round()
            while self.due and not self.schema.synchronous:
                self._round()
        totals = tuple(
            f.pack(self.adding[n], self.codes) for n, (f, _) in self.schema.totals.items()
        )
        tally = np.array(
            [(order.superstep, self._active, self._messages, totals)], self._plan.layout.tally.dtype
        )
        counted = np.array(
            [(order.superstep, *count) for count in self.counts.items()], COUNT.dtype
        )
        state_hash = self._hash_state() if order.hashing else 0
        return Report(order.superstep + ran, tally, counted, len(self.due), state_hash)

    def _hash_state(self) -> int:
        values = [value for column in self.state.values() for value in column]
        ordered = [sorted(value) if isinstance(value, set) else value for value in values]
        return hash(repr(ordered)) % 2**64

    def _round(self) -> None:
        frontier, program = sorted(self.due), self.program
        if not self.schema.synchronous:
            self.due = set()
        for index in frontier:
            vertex, mail = DebugVertex(self, index), self._take_mail(index)
            if not self.schema.map_reduce:
                self._call(index, program.compute, vertex, mail)
            elif self.order.reducing:
                self._call(index, program.reduce, vertex, mail)
            else:
                self._call(index, self._map, vertex)
        if self._plan.sweeps:
            self._call(None, program.sweep, DebugShard(self))
        self._active += len(frontier)
        self._messages += len(self.posts)
        for sender, target, message in self.posts:
            self._call(None, self._deliver, sender, target, message)
        self.posts = []
        for index in frontier if self._plan.topological else ():
            for edge in self.edges.of(self.schema.direction, index):
                child = int(edge.other._number)
                self._waiting[child] -= 1
                if not self._waiting[child]:
                    self.due.add(child)

    def _map(self, vertex: DebugVertex) -> None:
        if self.order.superstep == 0:
            self.program.init(vertex)
        self.program.map(vertex)

    def _take_mail(self, index: int) -> tuple[Any, ...]:
        letters = sorted(self._inbox.pop(index, ()), key=lambda letter: letter[0])
        mail = tuple(message for _, message in letters)
        if self.schema.combine is not None and mail:
            return (self._call(index, reduce, self._combine, mail),)
        return mail

    def _combine(self, first: Any, second: Any) -> Any:
        return self.message(self.schema.plain_combine(self.program)(first, second))

    def message(self, value: Any) -> Any:
        return stored(self.schema.message, value, self.codes)

    def _deliver(self, sender: int, target: int, message: Any) -> None:
        if target in self.settled:
            return
        if self._plan.improves:
            if (
                target in self._best
                and self._combine(self._best[target], message) == self._best[target]
            ):
                return
            self._best[target] = message
        self._inbox[target].append((sender, message))
        if not self._plan.topological:
            self.due.add(target)

    def add(self, name: str, value: Any) -> None:
        if name not in self.schema.totals:
            raise TypeError(self.schema.unknown_total(name))
        field, how = self.schema.totals[name]
        pair = self.adding[name], stored(field, value, self.codes)
        self.adding[name] = stored(
            field, sum(pair) if how == Sum else min(pair) if how == Min else max(pair), self.codes
        )

    def _call(self, index: int | None, function: Callable[..., Any], *arguments: Any) -> Any:
        self.scratch: dict[Any, int] = defaultdict(int)
        self.draws = 0
        try:
            return function(*arguments)
        except (StepgraphError, bdb.BdbQuit):
            raise
        except Exception as error:
            files = {own.__code__.co_filename for own in self.schema.functions}
            frames = [
                each
                for each in traceback.walk_tb(error.__traceback__)
                if each[0].f_code.co_filename in files
            ]
            if not frames:
                raise messages.in_message(self.schema.name, error) from error
            vertex = None if index is None else self.codes.vertices[index]
            raise messages.failure(frames[-1][0].f_code, frames[-1][1], error, vertex) from error

    def _array(self, field: Field, values: list[Any]) -> Span:
        return np.array([field.pack(value, self.codes) for value in values], field.dtype)

    def outcome(self) -> LocalOutcome:
        state = {n: self._array(s.field, self.state[n]) for n, s in self.schema.state.items()}
        rows = np.zeros(len(self.rows), self._plan.layout.row.dtype)
        rows["vertex"] = [vertex for vertex, _ in self.rows]
        for at, (name, field) in enumerate(self.schema.row.items()):
            rows["values"][name] = self._array(field, [values[at] for _, values in self.rows])
        return LocalOutcome(self._graph, self.job, state, rows, np.array(self._waiting), self.codes)

    def close(self) -> None:
        pass
