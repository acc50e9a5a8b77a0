"""A program read against a graph: all that its machine code depends on, and the digest of it."""

import inspect
import operator
import typing
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np

from stepgraph.compiler.declarations import Declarations, annotations, is_record
from stepgraph.compiler.fields import Choice, Collection, Field, Record, Scalar
from stepgraph.errors import InputError, ProgramError
from stepgraph.graph.build import Profile
from stepgraph.graph.shard import Direction
from stepgraph.model.files import Files
from stepgraph.model.program import BaseProgram, MapReduce, Program, parameter_names
from stepgraph.model.values import MISSING, NO_ID, Column, Max, Min, Sum, most_common
from stepgraph.native.freezing import Freezer, digest, texts_of

_SCHEDULES = ("synchronous", "topological", "monotone")
_PREGEL, _HADOOP = ("compute", "sweep"), ("init", "map", "reduce")
_TAKEN_ON_A_VERTEX = {"_index", "_lane", "_post", "_run", "_session"}
_COMBINERS: dict[Any, Any] = {sum: operator.add, any: operator.or_, all: operator.and_}


@dataclass(frozen=True)
class Source:
    """Where a field of the state, or of the edges, gets its values."""

    field: Field
    column: str | None
    default: Any = MISSING


@dataclass(frozen=True)
class Literal:
    """A value of one of the program's own types, in frozen code."""

    field: Field
    stored: int


@dataclass(frozen=True)
class Constructor:
    """A `NamedTuple` class, in frozen code."""

    field: Record
    defaults: dict[str, Any]


class _ProgramFreezer(Freezer):
    def __init__(self, declarations: Declarations) -> None:
        super().__init__()
        self._declarations = declarations

    def freeze(self, value: Any) -> Any:
        if value is most_common:
            self.note("most_common")
            return value
        if value is NO_ID or isinstance(value, Enum):
            field = self._declarations.of_hint(type(value), "")
            stored = field.pack(value, None) if isinstance(field, Choice) else field.extreme(True)
            self.note(field, stored)
            self.texts.update(member.name for member in getattr(field, "members", ()))
            return Literal(field, stored)
        if is_record(value) or is_record(type(value)):
            cls = value if is_record(value) else type(value)
            record = self._declarations.of_hint(cls, cls.__name__)
            assert isinstance(record, Record)
            self.note(record, list(cls._field_defaults))
            if cls is not value:
                return cls(*map(self.freeze, value))
            return Constructor(record, {n: self.freeze(v) for n, v in cls._field_defaults.items()})
        return super().freeze(value)


class Schema:
    """`program` must have been through `setup`, which may give it arrays."""

    def __init__(self, program: BaseProgram, profile: Profile) -> None:
        cls = self._cls = type(program)
        self.name = cls.__name__
        self.map_reduce = isinstance(program, MapReduce)
        self.schedule: str = getattr(program, "schedule", "synchronous")
        self.direction = typing.cast(Direction, program.direction)
        self.synchronous = self.schedule == "synchronous"
        self._check_shape()
        declared = self._declarations = Declarations(cls, profile)
        self.id = declared.id
        self.message = declared.of_hint(program.Message or bool, f"{self.name}.Message")
        self.row = declared.of_class(program.Row)
        self.totals = self._read_totals()
        self.state = self._read_state(profile)

        freezer = self._freezer = _ProgramFreezer(declared)
        self.methods: dict[str, Any] = {}
        self.constants: dict[str, Any] = {}
        self.parameters: dict[str, Field] = {}
        self.combine = self._read_combine()
        self._read_attributes(program)
        self.uses = freezer.names
        self.edge = self._read_edge(profile)
        self._check_names()

    def defines(self, method: str) -> bool:
        found = getattr(self._cls, method, None)
        return found is not None and getattr(found, "__module__", "") != BaseProgram.__module__

    @property
    def functions(self) -> dict[FunctionType, FunctionType]:
        """Each of the user's functions that may be compiled, and its frozen copy."""
        return self._freezer.functions

    @cached_property
    def fields(self) -> list[Field]:
        sources = [source.field for source in (*self.state.values(), *self.edge.values())]
        totals = [field for field, _ in self.totals.values()]
        declared = [self.message, *sources, *totals, *self.row.values(), *self.parameters.values()]
        return [part for field in declared for part in field.parts()]

    @property
    def hints(self) -> dict[type, dict[str, Any]]:
        return {cls: annotations(cls, self._cls) for cls in self._declarations.classes}

    @property
    def has_items(self) -> bool:
        return any(isinstance(field, Collection) for field in self.fields)

    @cached_property
    def edge_columns(self) -> tuple[str, ...]:
        return tuple(sorted({source.column for source in self.edge.values() if source.column}))

    @property
    def needs_incoming(self) -> bool:
        return self.direction != "out" or "in_edges" in self.uses

    def plain_combine(self, program: BaseProgram) -> Any:
        """The combiner as a Python function of two messages."""
        return program.combine if self.combine == "method" else self._combiner

    @cached_property
    def literals(self) -> list[str]:
        """The texts that the program mentions, in order."""
        texts = {"", *self._freezer.texts}
        texts.update(m.name for field in self.fields for m in getattr(field, "members", ()))
        for method in ("master", "until", "setup"):
            if self.defines(method):
                texts |= texts_of(getattr(self._cls, method))
        return sorted(texts)

    @cached_property
    def digest(self) -> str:
        shape = self.map_reduce, self.schedule, self.direction, self._cls.Message is None
        state = {name: source.field for name, source in self.state.items()}
        edge = {name: (source.field, source.column is None) for name, source in self.edge.items()}
        types = self.id, self.message, state, edge, self.totals, self.row, self.parameters
        return digest(shape, types, self.literals, self._freezer.digest)

    @cached_property
    def forbidden(self) -> dict[str, str]:
        """The members of a vertex that this program may not use, and why."""
        reasons: dict[str, str] = {}
        if not self.synchronous:
            reason = f"the {self.schedule} schedule has no supersteps"
            reasons |= dict.fromkeys(("superstep", "totals"), reason)
        if self.map_reduce:
            reason = "every vertex of a MapReduce runs in every iteration; stop it with until()"
            reasons |= dict.fromkeys(("vote_to_halt", "settle"), reason)
        if self._cls.Message is None:
            reason = f"{self.name} does not say what its messages are, as in `Message = float`"
            reasons |= dict.fromkeys(("broadcast", "broadcast_across", "send"), reason)
        if not self.row:
            reasons["emit"] = f"{self.name} has no `class Row` that declares the columns"
        return {name: why for name, why in reasons.items() if name not in self.state}

    def unknown_member(self, name: str) -> str:
        if name in self.forbidden:
            return f"v.{name} cannot be used: {self.forbidden[name]}"
        return (
            f"a vertex has no '{name}'. The fields of State are: {', '.join(self.state) or 'none'}"
        )

    def unknown_column(self, name: str) -> str:
        if name.lower() in ("id", "target", "to", "dst", "source", "src", "neighbour", "neighbor"):
            return f"an edge has no '{name}'. The vertex at its far end is edge.other"
        return (
            f"the graph's edges have no column '{name}'. "
            f"To run without it, give it a default in the program: `class Edge: {name}: float = 1`"
        )

    def unknown_total(self, name: str) -> str:
        return f"there is no aggregator '{name}'. Totals has: {', '.join(self.totals) or 'none'}"

    def _check_shape(self) -> None:
        own, other = (_HADOOP, _PREGEL) if self.map_reduce else (_PREGEL, _HADOOP)
        if not any(map(self.defines, own)):
            base = (Program if self.map_reduce else MapReduce).__name__
            advice = f". Is it an sg.{base}?" if any(map(self.defines, other)) else ""
            raise ProgramError(f"{self.name} defines none of {', '.join(own)}{advice}")
        if self.schedule not in _SCHEDULES[: 1 if self.map_reduce else 3]:
            raise ProgramError(f"a Program's schedule is one of {', '.join(_SCHEDULES)}")
        if (
            self.direction
            not in typing.get_args(Direction)[: 2 if self.schedule == "topological" else 3]
        ):
            raise ProgramError("direction is 'out', 'in' or, unless topological, 'both'")
        stepwise = [name for name in ("master", "sweep") if self.defines(name)]
        stepwise += [
            name for name in ("stop_if_repeating", "max_supersteps") if getattr(self._cls, name)
        ]
        if stepwise and not self.synchronous:
            raise ProgramError(
                f"the {self.schedule} schedule has no supersteps, so no {stepwise[0]}"
            )

    def _check_names(self) -> None:
        attributes = {*self.methods, *self.constants, *self.parameters, *self.totals}
        if taken := self.state.keys() & _TAKEN_ON_A_VERTEX | attributes & {"_run"}:
            raise ProgramError(
                f"{self.name}: the engine uses the name {min(taken)}; choose another"
            )

    def _read_totals(self) -> dict[str, tuple[Field, str]]:
        totals = {}
        for name, field in self._declarations.of_class(self._cls.Totals).items():
            operation = getattr(self._cls.Totals, name, None)
            summable = isinstance(field, Scalar) and field.name in ("int", "float")
            if operation not in ((Sum, Min, Max) if summable else (Min, Max)):
                raise ProgramError(
                    f"Totals.{name} must be set to sg.Min, sg.Max or, for an int or float, sg.Sum"
                )
            try:
                field.extreme(True)
            except TypeError as error:
                raise ProgramError(f"Totals.{name}: {error}") from None
            totals[name] = field, str(operation)
        return totals

    def _read_state(self, profile: Profile) -> dict[str, Source]:
        state = {}
        for name, field in self._declarations.of_class(self._cls.State).items():
            default = _default(self._cls.State, name)
            if default is not MISSING and not isinstance(default, Column):
                state[name] = Source(field, None, default)
                continue
            asked = Column(None, MISSING) if default is MISSING else default
            column = _match(asked.name or name, profile.node_types)
            if column is None and asked.default is MISSING:
                raise InputError(
                    f"State.{name} has no default, and the graph has no node column "
                    f"'{asked.name or name}'. Give it a default, or pass a node table with --nodes"
                )
            state[name] = Source(field, column, asked.default)
        return state

    def _read_edge(self, profile: Profile) -> dict[str, Source]:
        declared, edge = self._declarations.of_class(self._cls.Edge), {}
        for name in sorted(self.uses - {"other"}) if profile.edge_types or declared else ():
            column = _match(name, profile.edge_types)
            stored = self._declarations.of_column(profile.edge_types[column]) if column else None
            field = declared.get(name, stored)
            if stored and field and (stored.name, field.name) == ("int32", "int"):
                field = stored
            default = _default(self._cls.Edge, name) if name in declared else MISSING
            if field and (column or default is not MISSING):
                edge[name] = Source(field, column, default)
        return edge

    def _read_combine(self) -> Any:
        """`None`, a function of two messages or, as the text "method", `self.combine`."""
        given = inspect.getattr_static(self._cls, "combine")
        given = getattr(given, "__func__", given)
        given = _COMBINERS.get(given, given) if inspect.isbuiltin(given) else given
        self._combiner = given
        if given is not None and not callable(given):
            raise ProgramError("combine must be min, max, sum or a function of two messages")
        if isinstance(given, FunctionType) and given.__code__.co_argcount == 3:
            self._freezer.names.add("combine")
            return "method"
        return self._freezer.freeze(given)

    def _read_attributes(self, program: BaseProgram) -> None:
        """Freeze the compiled methods, and whatever they may reach through `self`."""
        hints, freezer = annotations(self._cls, self._cls), self._freezer
        for name in parameter_names(self._cls):
            if not hasattr(program, name):
                raise InputError(f"{self.name} needs its parameter '{name}', as in -p {name}=VALUE")
        entries = {name for name in (*_PREGEL, *_HADOOP, "along") if self.defines(name)}
        entries &= {"along", *(_HADOOP if self.map_reduce else _PREGEL)}
        unseen = set(dir(program))
        while names := sorted((entries | freezer.names) & unseen):
            unseen.difference_update(names)
            for name in names:
                value = inspect.getattr_static(program, name, MISSING)
                if value is MISSING or name.startswith("__") or isinstance(value, Files):
                    continue
                freezer.note(
                    name, type(value).__name__ if isinstance(value, property | staticmethod) else ""
                )
                if isinstance(value, FunctionType) and name not in vars(program):
                    self.methods[name] = freezer.freeze(value)
                elif isinstance(value, property):
                    self.methods[name] = property(freezer.freeze(value.fget))
                elif callable(value):
                    self.constants[name] = freezer.freeze(getattr(value, "__func__", value))
                elif field := self._parameter(name, hints.get(name), value):
                    self.parameters[name] = field

    def _parameter(self, name: str, hint: Any, value: Any) -> Field | None:
        if hint is None or (typing.get_origin(hint) or hint) is np.ndarray:
            return self._declarations.of_value(value if hint is None else np.asarray(value))
        try:
            return self._declarations.of_hint(hint, f"{self.name}.{name}")
        except ProgramError:
            # It may be meant for plain Python alone. Compiled code that reads it is told so.
            return self._declarations.of_value(value)


def _default(cls: type, name: str) -> Any:
    if is_record(cls):
        return cls._field_defaults.get(name, MISSING)  # type: ignore[attr-defined]
    factory = getattr(getattr(cls, "__dataclass_fields__", {}).get(name), "default_factory", None)
    return factory() if callable(factory) else getattr(cls, name, MISSING)


def _match(name: str, columns: dict[str, Any]) -> str | None:
    """A column of this name, or else of this name in another letter case."""
    if name in columns:
        return name
    return next((column for column in columns if column.lower() == name.lower()), None)
