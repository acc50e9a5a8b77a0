"""From a program's annotations and values, and a graph's column types, to fields."""

import inspect
import sys
import typing
from collections.abc import MutableMapping
from enum import Enum
from types import NoneType, UnionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from stepgraph.compiler.fields import (
    Array,
    Choice,
    Collection,
    Field,
    Maybe,
    Record,
    Scalar,
    Text,
    VertexId,
)
from stepgraph.compiler.series import is_numbered
from stepgraph.errors import ProgramError
from stepgraph.graph.build import Profile
from stepgraph.graph.ids import number_dtype
from stepgraph.model.values import Id, Weight

_SCALARS = {bool: Scalar(np.bool_), int: Scalar(np.int64), float: Scalar(np.float64)}
_TYPES = (
    "int, float, bool, a NumPy scalar, sg.Id, sg.Weight, str, an enum, a NamedTuple, "
    "one of those | None, or a list or set of those"
)


RESOLVED: MutableMapping[type, dict[str, Any]] = WeakKeyDictionary()
"""Each class's annotations. They travel with a program, whose module a worker may not have."""


def annotations(cls: type, program: type) -> dict[str, Any]:
    """A class's annotations and its bases'. Postponed ones may name the program's inner classes."""
    if cls not in RESOLVED:
        RESOLVED[cls] = _resolve(cls, program)
    return RESOLVED[cls]


def _resolve(cls: type, program: type) -> dict[str, Any]:
    found = {}
    for base in cls.__mro__[::-1]:
        for name, hint in inspect.get_annotations(base).items():
            hint = getattr(hint, "__forward_arg__", hint)
            if isinstance(hint, str):
                try:
                    hint = eval(
                        hint, _scope(base, program), dict(inspect.getmembers_static(program))
                    )
                except NameError as error:
                    raise ProgramError(f"the type of {base.__name__}.{name}: {error}") from None
            if typing.ClassVar not in (hint, typing.get_origin(hint)):
                found[name] = hint
    return found


def _scope(cls: type, program: type) -> dict[str, Any]:
    """The names of a class's module, and those that the program's methods can see."""
    scope = dict(getattr(sys.modules.get(cls.__module__), "__dict__", {}))
    for _, member in inspect.getmembers_static(program, inspect.isfunction):
        if member.__module__ == cls.__module__:
            scope |= member.__globals__ | dict(inspect.getclosurevars(member).nonlocals)
    return scope


def is_record(cls: object) -> bool:
    return isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields")


class Declarations:
    """Fields for one program on one kind of graph."""

    def __init__(self, program: type, profile: Profile) -> None:
        self._program = program
        self.classes: set[type] = {program}
        """Those whose annotations have been read."""
        self.id = VertexId(number_dtype(profile.vertices))
        weights = profile.node_types.get("weight"), profile.edge_types.get("weight")
        self._weight = _SCALARS[int if all(w is None or w.is_integer() for w in weights) else float]

    def _annotations(self, cls: type) -> dict[str, Any]:
        self.classes.add(cls)
        return annotations(cls, self._program)

    def of_class(self, cls: type | None) -> dict[str, Field]:
        hints = self._annotations(cls) if cls else {}
        return {
            name: self.of_hint(hint, f"{cls and cls.__name__}.{name}")
            for name, hint in hints.items()
        }

    def of_hint(self, hint: Any, where: str) -> Field:
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if hint in _SCALARS:
            return _SCALARS[hint]
        if hint is Id or hint is Weight or hint is str:
            return self.id if hint is Id else self._weight if hint is Weight else Text()
        if origin in (list, set, frozenset) and len(arguments) == 1:
            return Collection(self._inner(arguments[0], where), origin is not list)
        if origin in (typing.Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
            return Maybe(self._inner(arguments[arguments[0] is NoneType], where))
        if origin is tuple and arguments and ... not in arguments:
            return Record(None, {f"_{at}": self._inner(a, where) for at, a in enumerate(arguments)})
        if is_record(hint) and (hints := self._annotations(hint)):
            parts = {
                name: self._inner(each, f"{hint.__name__}.{name}") for name, each in hints.items()
            }
            return Record(hint, parts)
        if isinstance(hint, type) and issubclass(hint, Enum):
            return Choice(hint)
        numpy = (np.integer, np.float32, np.float64, np.bool_)
        if isinstance(hint, type) and issubclass(hint, numpy):
            return Scalar(hint)
        raise ProgramError(
            f"{where} cannot be {inspect.formatannotation(hint)}. It may be {_TYPES}"
        )

    def _inner(self, hint: Any, where: str) -> Field:
        field = self.of_hint(hint, where)
        if isinstance(field, Collection):
            raise ProgramError(
                f"{where}: a list or set cannot lie inside another type. "
                "Make it a field or message of its own, such as a list of records"
            )
        return field

    def of_value(self, value: Any) -> Field | None:
        """The field of an attribute with no annotation, if kernels can hold it."""
        if isinstance(value, np.ndarray):
            return (
                Array(value.dtype, value.ndim)
                if value.dtype.kind in "biuf" and value.ndim
                else None
            )
        if isinstance(value, list | set | frozenset | tuple) and not is_record(type(value)):
            items = {self.of_value(item) for item in value}
            item: Field | None = (
                _SCALARS[float] if items == {_SCALARS[int], _SCALARS[float]} else None
            )
            item = item or (items.pop() if len(items) == 1 else None)
            plain = item is not None and not isinstance(item, Collection | Array)
            return Collection(item, isinstance(value, set | frozenset)) if item and plain else None
        try:
            return self.of_hint(type(value), "")
        except ProgramError:
            return None

    def of_column(self, dtype: pl.DataType) -> Field | None:
        if dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean:
            narrow = Scalar(np.int32) if dtype == pl.Int32 else _SCALARS[int]
            return narrow if dtype.is_integer() else _SCALARS[float if dtype.is_float() else bool]
        if is_numbered(dtype):
            return self.id
        return Text() if dtype in (pl.String, pl.Categorical, pl.Enum) else None
