"""One program's part in the kernels: its functions, its types, and the choices that they settle.

A kernel reads these as `run.program.name` while it is compiled. Whatever needs Numba is lazy.
"""

import operator
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np

from stepgraph.compiler.fields import (
    Choice,
    Collection,
    Field,
    Maybe,
    Record,
    Scalar,
    Text,
    VertexId,
)
from stepgraph.compiler.primitives import checked_add, convert, less, mixed
from stepgraph.compiler.schema import Schema
from stepgraph.model.values import Min, Sum
from stepgraph.native.freezing import digest, source_digest
from stepgraph.native.kinds import FLOAT, INT
from stepgraph.native.primitives import prefetch_far, span_at
from stepgraph.runtime import collections, mailbox, vertex
from stepgraph.runtime.layout import Layout, Run

_plans: dict[str, "Plan"] = {}


def plan_for(schema: Schema) -> "Plan":
    """Programs with the same digest share a plan, and so their machine code."""
    return _plans.get(schema.digest) or _plans.setdefault(schema.digest, Plan(schema))


class Plan:
    Edges = vertex.Edges
    Shard = vertex.Shard
    Messages = mailbox.Messages
    Scratch = vertex.Scratch
    whole_number, small_number = Scalar(np.int64), Scalar(np.uint8)

    def __init__(self, schema: Schema) -> None:
        self.schema, self.id, self.message = schema, schema.id, schema.message
        self._digest = digest(schema.digest, source_digest("compiler", "model", "runtime"))
        self.map_reduce, self.synchronous = schema.map_reduce, schema.synchronous
        self.topological = schema.schedule == "topological"
        self.every_edge = schema.id.none
        self.has_along, self.sweeps = "along" in schema.methods, "sweep" in schema.methods
        self.sends = not schema.uses.isdisjoint(("send", "broadcast_across"))
        self.counts, self.emits = "count" in schema.uses, "emit" in schema.uses
        self.scribbles = "scratch" in schema.uses
        self.draws = "random" in schema.uses
        self.settles = "settle" in schema.uses
        self.carries_items = isinstance(self.message, Collection)
        self.combines = schema.combine is not None and not self.carries_items
        self.folds = schema.combine is not None and self.carries_items
        self.combines_by_method = schema.combine == "method"
        selects = self.combines and schema.combine in (min, max)
        logical = self.combines and schema.combine in (operator.or_, operator.and_)
        self.idempotent = (selects or logical) and not any(
            isinstance(p, Maybe) for p in self.message.parts()
        )
        self.one_will_do = self.idempotent and not self.has_along
        self.least_id = schema.combine is min and isinstance(self.message, VertexId)
        self.pulls = (
            self.synchronous and "broadcast" in schema.uses and (self.combines or not self.settles)
        )
        self.publishes = self.pulls and self.combines and not self.one_will_do
        # After a dense superstep, each vertex may get its own messages just before it computes.
        self.fetches = self.pulls and not self.settles and not self.one_will_do
        # A message that does not beat an earlier one is dropped.
        self.improves = selects and self.idempotent and schema.schedule == "monotone"
        first = next(part for part in self.message.parts() if not isinstance(part, Record))
        self.prioritised = self.improves and isinstance(first, Scalar | VertexId)
        self.priority_sign = 1.0 if schema.combine is min else -1.0
        # A team's members add in any order, and leave the merging of aggregators to the driver.
        sums = [field for field, how in schema.totals.values() if how == Sum]
        inexact = [*sums, *(() if self.idempotent else self.message.parts())]
        self.teams = (self.combines or schema.uses.isdisjoint(("broadcast", "send"))) and not (
            self.sweeps or "totals" in schema.uses or any(f.dtype.kind == "f" for f in inexact)
        )
        self.weighs_votes = isinstance(self.message, Record)
        self.votes = FLOAT if self.weighs_votes else INT
        self.layout = Layout(schema, self)

    def __repr__(self) -> str:
        return self._digest

    def before_compiling(self) -> Any:
        return self._dialect

    @cached_property
    def _dialect(self) -> Any:
        from stepgraph.compiler.backend.dialect import UserDialect

        return UserDialect(self.schema)

    def __getattr__(self, name: str) -> Any:
        """The user's own methods."""
        if name in ("compute", "sweep", "along", "init", "map", "reduce", "combine"):
            if name == "combine" and not self.combines_by_method:
                return self._dialect.callee(self.schema.combine)
            if name in self.schema.methods:
                return self._dialect.function(self.schema.methods[name])
            return _halt if name == "compute" else _nothing
        raise AttributeError(name)

    @property
    def label(self) -> Field:
        """What `most_common` counts."""
        parts = [*self.message.fields.values()] if isinstance(self.message, Record) else []
        label = parts[0] if len(parts) == 2 and isinstance(parts[1], Scalar) else self.message
        if not isinstance(label, Scalar | VertexId | Text | Choice):
            raise self._dialect.refusal("most_common() takes labels, or (label, weight) records")
        return label

    @property
    def MessageItems(self) -> type:
        return _items_class(self.message, frozen=True)

    @property
    def FoldedItems(self) -> type:
        return _items_class(self.message, frozen=False)

    @cached_property
    def Self(self) -> type:
        schema, dialect = self.schema, self._dialect
        members: dict[str, Any] = {
            n: _parameter(n, field) for n, field in schema.parameters.items()
        }
        members |= {name: staticmethod(value) for name, value in schema.constants.items()}
        for name, method in schema.methods.items():
            compiled = dialect.function(getattr(method, "fget", method))
            members[name] = property(compiled) if isinstance(method, property) else compiled
        return _extended(vertex.Self, members, _unknown_attribute)

    @cached_property
    def Vertex(self) -> type:
        members: dict[str, Any] = dict.fromkeys(self.schema.forbidden)
        members.setdefault("emit", self._emit() if self.schema.row else None)
        members |= {name: _state(name, source.field) for name, source in self.schema.state.items()}
        return _extended(vertex.Vertex, members, self.schema.unknown_member)

    @cached_property
    def Edge(self) -> type:
        members = {name: _column(name, bool(s.column)) for name, s in self.schema.edge.items()}
        return _extended(vertex.Edge, members, self.schema.unknown_column)

    @cached_property
    def Totals(self) -> type:
        members = {name: _total(name) for name in self.schema.totals}
        return _extended(vertex.Totals, members, self.schema.unknown_total)

    @cached_property
    def add(self) -> Any:
        adders = {name: _adder(name, *total) for name, total in self.schema.totals.items()}
        return self._dialect.by_name(adders, self.schema.unknown_total)

    def _emit(self) -> Any:
        row = self.schema.row
        writers = [_row_writer(name, at, field) for at, (name, field) in enumerate(row.items())]
        write = reduce(_both, writers)

        def emit(v: Any, values: tuple[Any, ...]) -> None:
            position = v._lane.rows.extend(1)
            row = v._lane.rows.items[position]
            row.vertex = v._index
            write(row.values, (v._lane, values))

        return self._dialect.with_parameters(emit, list(row))

    @cached_property
    def prefetch_state(self) -> Any:
        return reduce(_both, map(_state_prefetcher, self.schema.state), _nothing)

    @cached_property
    def prefetch_columns(self) -> Any:
        names = [name for name, source in self.schema.edge.items() if source.column]
        return reduce(_both, map(_column_prefetcher, names if self.has_along else ()), _nothing)

    @cached_property
    def hash_state(self) -> Any:
        fields = [(name, source.field) for name, source in self.schema.state.items()]
        return reduce(_hasher, fields, lambda run, index: mixed(1, run.first + index))


def _nothing(*_: Any) -> None:
    pass


def _halt(_: Any, v: Any, __: Any) -> None:
    v._run.flags[v._index] = 0


def _both(first: Callable[..., None], second: Callable[..., None]) -> Callable[..., None]:
    def both(one: Any, other: Any) -> None:
        first(one, other)
        second(one, other)

    return second if first is _nothing else both


def _extended(base: type, members: dict[str, Any], explain: Callable[[str], str]) -> type:
    return type(base.__name__, (base,), {**members, "_explain_unknown": staticmethod(explain)})


def _unknown_attribute(name: str) -> str:
    return f"self.{name} is not set, or has a type that compiled code cannot hold"


def _items_class(field: Any, frozen: bool) -> type:
    if field.unique:
        return collections.FrozenSet if frozen else collections.Set
    return collections.FrozenList if frozen else collections.List


def _parameter(name: str, field: Field) -> property:
    if isinstance(field, Collection):
        items = _items_class(field, frozen=True)
        return property(lambda this: items(getattr(this._run.parameters, name), 0))
    return property(lambda this: getattr(this._run.parameters, name))


def _state(name: str, field: Field) -> property:
    if isinstance(field, Collection):
        items = _items_class(field, frozen=False)

        def get(v: Any) -> Any:
            return items(getattr(v._run.state, name)[v._index], v._lane.kept)

        return property(get, lambda v, values: get(v)._assign(values))

    def store(v: Any, value: Any) -> None:
        getattr(v._run.state, name)[v._index] = convert(field, value)

    return property(lambda v: getattr(v._run.state, name)[v._index], store)


def _column(name: str, stored: bool) -> property:
    if stored:
        return property(lambda edge: getattr(edge._edges.columns, name)[edge._position])
    return property(lambda edge: getattr(edge._run.edge_defaults, name))


def _total(name: str) -> property:
    return property(lambda totals: getattr(totals._run.totals, name))


def _adder(name: str, field: Field, operation: str) -> Callable[[Any, Any], None]:
    sums, least = operation == Sum, operation == Min

    def add(totals: Any, value: Any) -> None:
        new, old = convert(field, value), getattr(totals, name)
        if sums:
            setattr(totals, name, checked_add(old, new))
        elif less(new, old) if least else less(old, new):
            setattr(totals, name, new)

    return add


def _row_writer(name: str, position: int, field: Field) -> Callable[[Any, Any], None]:
    has_items = isinstance(field, Collection)

    def write(row: Any, given: Any) -> None:
        lane, values = given
        if has_items:
            collections.freeze(getattr(row, name), lane.kept, values[position])
        else:
            setattr(row, name, convert(field, values[position]))

    return write


def _state_prefetcher(name: str) -> Callable[[Run, int], None]:
    return lambda run, index: prefetch_far(getattr(run.state, name), index)


def _column_prefetcher(name: str) -> Callable[[Run, int], None]:
    return lambda run, edge: prefetch_far(getattr(run.route.columns, name), edge)


def _hasher(
    earlier: Callable[[Run, int], int], named: tuple[str, Any]
) -> Callable[[Run, int], int]:
    name, field = named
    has_items = isinstance(field, Collection)
    ordered = has_items and not field.unique

    def with_field(run: Run, index: int) -> Any:
        value = getattr(run.state, name)[index]
        if not has_items:
            return mixed(earlier(run, index), value)
        total = 0
        for item in span_at(field.item, value.address, value.length):
            total = mixed(total + 1, item) if ordered else total + mixed(1, item)
        return mixed(earlier(run, index), total)

    return with_field
