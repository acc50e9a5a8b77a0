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
from stepgraph.compiler.primitives import mixed
from stepgraph.compiler.schema import Schema
from stepgraph.model.values import Sum
from stepgraph.native.freezing import digest, source_digest
from stepgraph.native.kinds import FLOAT, INT
from stepgraph.runtime import accessors, mailbox, vertex
from stepgraph.runtime.layout import Layout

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
        self.teams = self._suits_a_team()
        self.weighs_votes = isinstance(self.message, Record)
        self.votes = FLOAT if self.weighs_votes else INT
        self.layout = Layout(schema, self)

    def _suits_a_team(self) -> bool:
        """Its members add in any order, and leave the merging of aggregators to the driver."""
        uses = self.schema.uses
        added = [field for field, how in self.schema.totals.values() if how == Sum]
        added += () if self.idempotent else self.message.parts()
        if self.sweeps or "totals" in uses or any(field.dtype.kind == "f" for field in added):
            return False
        return self.combines or uses.isdisjoint(("broadcast", "send"))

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
            return accessors.halt if name == "compute" else accessors.nothing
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
        return accessors.items_class(self.message, frozen=True)

    @property
    def FoldedItems(self) -> type:
        return accessors.items_class(self.message, frozen=False)

    @cached_property
    def Self(self) -> type:
        schema, dialect = self.schema, self._dialect
        members: dict[str, Any] = {
            n: accessors.parameter_property(n, field) for n, field in schema.parameters.items()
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
        members |= {
            name: accessors.state_property(name, source.field)
            for name, source in self.schema.state.items()
        }
        return _extended(vertex.Vertex, members, self.schema.unknown_member)

    @cached_property
    def Edge(self) -> type:
        members = {
            name: accessors.column_property(name, bool(s.column))
            for name, s in self.schema.edge.items()
        }
        return _extended(vertex.Edge, members, self.schema.unknown_column)

    @cached_property
    def Totals(self) -> type:
        members = {name: accessors.total_property(name) for name in self.schema.totals}
        return _extended(vertex.Totals, members, self.schema.unknown_total)

    @cached_property
    def add(self) -> Any:
        adders = {name: accessors.adder(name, *total) for name, total in self.schema.totals.items()}
        return self._dialect.by_name(adders, self.schema.unknown_total)

    def _emit(self) -> Any:
        row = self.schema.row
        write = accessors.all_of(accessors.row_writer(n, at, row[n]) for at, n in enumerate(row))

        def emit(v: Any, values: tuple[Any, ...]) -> None:
            position = v._lane.rows.extend(1)
            row = v._lane.rows.items[position]
            row.vertex = v._index
            write(row.values, (v._lane, values))

        return self._dialect.with_parameters(emit, list(row))

    @cached_property
    def prefetch_state(self) -> Any:
        return accessors.all_of(map(accessors.state_prefetcher, self.schema.state))

    @cached_property
    def prefetch_columns(self) -> Any:
        names = [name for name, source in self.schema.edge.items() if source.column]
        return accessors.all_of(map(accessors.column_prefetcher, names if self.has_along else ()))

    @cached_property
    def hash_state(self) -> Any:
        fields = [(name, source.field) for name, source in self.schema.state.items()]
        return reduce(accessors.hasher, fields, lambda run, index: mixed(1, run.first + index))


def _extended(base: type, members: dict[str, Any], explain: Callable[[str], str]) -> type:
    return type(base.__name__, (base,), {**members, "_explain_unknown": staticmethod(explain)})


def _unknown_attribute(name: str) -> str:
    return f"self.{name} is not set, or has a type that compiled code cannot hold"
