"""What an operator makes of its operands: numbers, our own lists and sets, or Numba's values."""

import operator
from typing import Any

from numba import types
from numba.core.errors import TypingError

from stepgraph.compiler.backend.values import (
    Opaque,
    enum_table,
    plain,
    present_value,
    required,
    type_name,
)
from stepgraph.compiler.fields import Choice, Text, VertexId
from stepgraph.model.values import NOT_AN_ID
from stepgraph.native.backend.pipeline import numba_call
from stepgraph.native.backend.types import Object, Operation, call, refusal

COMPARISONS = {
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}


def number_type(given: Any) -> Any:
    """The number that a value stands for in arithmetic, if any."""
    given = plain(required(given))
    if isinstance(given, Opaque):
        return types.int64 if getattr(given.field, "whole", False) else None
    signed = isinstance(given, types.Integer) and given.signed
    if signed or isinstance(given, types.Boolean):
        return types.int64
    return given if isinstance(given, types.Integer | types.Float) else None


def as_number(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    value, given = present_value(context, builder, given, value), required(given)
    if isinstance(given, Opaque):
        assert isinstance(given.field, Choice)
        numbers = [member.value for member in given.field.members]
        value, given = enum_table(builder, numbers, value), types.int64
    return context.cast(builder, value, given, wanted)


def on_numbers(result: Any, given: tuple[Any, ...], wanted: list[Any], act: Any) -> Operation:
    def emit(context: Any, builder: Any, *values: Any) -> Any:
        operands = zip(values, given, wanted, strict=True)
        return act(context, builder, *[as_number(context, builder, *each) for each in operands])

    return Operation(result, emit)


def own_method(name: str, left: Any, right: Any, in_place: bool = False) -> Operation | None:
    """The operation of a list or set of ours on either side."""
    for method in (f"__i{name}__",) * in_place + (f"__{name}__",):
        if isinstance(left, Object) and left.member(method):
            return call(left.member(method), (left, right), {})
    mirrored = f"__{name}__" if name in ("eq", "ne") else f"__r{name}__"
    if isinstance(right, Object) and right.member(mirrored):
        result, emit = call(right.member(mirrored), (right, left), {})
        return Operation(result, lambda context, builder, a, b: emit(context, builder, b, a))
    return None


def left_to_numba(function: Any, *given: Any) -> Operation:
    fields = [each.field for each in map(required, given) if isinstance(each, Opaque)]
    if function is not operator.contains and any(isinstance(field, VertexId) for field in fields):
        raise refusal(NOT_AN_ID if function in COMPARISONS else "there is no arithmetic on an Id")
    built = sum(isinstance(each, types.UnicodeType) for each in given)
    if all(isinstance(field, Text) for field in fields) and len(fields) + built == len(given):
        raise refusal("text in compiled code is a label: it can be compared, but not built")
    try:
        return numba_call(function, *given)
    except TypingError:
        names = " and ".join(map(type_name, given))
        what = COMPARISONS.get(function, function.__name__)
        raise refusal(f"'{what}' does not work on {names}") from None
