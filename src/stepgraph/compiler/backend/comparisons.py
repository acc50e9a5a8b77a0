"""Comparing numbers, ids, labels and records, with no branches."""

import operator
from functools import partial, reduce
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from stepgraph.compiler import primitives
from stepgraph.compiler.backend.operands import (
    COMPARISONS,
    left_to_numba,
    number_type,
    on_numbers,
    own_method,
)
from stepgraph.compiler.backend.values import (
    Opaque,
    plain,
    present_value,
    required,
)
from stepgraph.native.backend.access import overload
from stepgraph.native.backend.intrinsics import select
from stepgraph.native.backend.pipeline import intrinsic, numba_call
from stepgraph.native.backend.types import Object, Operation, call


def comparison(function: Any, left: Any, right: Any) -> Operation:
    sign = COMPARISONS[function]
    if sign in ("==", "!=") and any(
        isinstance(e, types.Optional | types.NoneType) for e in (left, right)
    ):
        return _equality_with_none(function, left, right)
    one, other = plain(required(left)), plain(required(right))
    numbers = [number_type(left), number_type(right)]
    if isinstance(one, Opaque) and one == other:

        def act(context: Any, builder: Any, first: Any, second: Any) -> Any:
            return builder.icmp_unsigned(sign, first, second)

    elif (
        isinstance(one, types.BaseTuple)
        and isinstance(other, types.BaseTuple)
        and len(one) == len(other)
    ):
        act = partial(_compare_tuples, function, required(left), required(right))
        for pair in zip(one, other, strict=True):
            comparison(function, *pair)
    elif None not in numbers:
        return on_numbers(
            types.boolean, (left, right), numbers, numba_call(function, *numbers).emit
        )
    else:
        return own_method(function.__name__, left, right) or left_to_numba(function, left, right)

    def emit(context: Any, builder: Any, first: Any, second: Any) -> Any:
        first = present_value(context, builder, left, first)
        return act(context, builder, first, present_value(context, builder, right, second))

    return Operation(types.boolean, emit)


def _compare_tuples(
    function: Any, left: Any, right: Any, context: Any, builder: Any, first: Any, second: Any
) -> Any:
    """With no branches, since a combiner's comparisons cannot be predicted."""
    values = cgutils.unpack_tuple(builder, first), cgutils.unpack_tuple(builder, second)
    result = cgutils.true_bit if function(0, 0) else cgutils.false_bit
    for one, other, *pair in reversed(list(zip(left, right, *values, strict=True))):
        same = comparison(operator.eq, one, other).emit(context, builder, *pair)
        result = builder.select(
            same, result, comparison(function, one, other).emit(context, builder, *pair)
        )
    return result


def _equality_with_none(function: Any, left: Any, right: Any) -> Operation:
    both = (
        None
        if types.none in (left, right)
        else comparison(function, required(left), required(right))
    )

    def split(context: Any, builder: Any, given: Any, value: Any) -> tuple[Any, Any]:
        if not isinstance(given, types.Optional):
            return cgutils.false_bit if given == types.none else cgutils.true_bit, value
        optional = context.make_helper(builder, given, value)
        return cgutils.as_bool_bit(builder, optional.valid), optional.data

    def emit(context: Any, builder: Any, first: Any, second: Any) -> Any:
        (has, first), (other_has, second) = (
            split(context, builder, left, first),
            split(context, builder, right, second),
        )
        presence = builder.icmp_unsigned(COMPARISONS[function], has, other_has)
        if both is None:
            return presence
        return builder.select(
            builder.and_(has, other_has), both.emit(context, builder, first, second), presence
        )

    return Operation(types.boolean, emit)


def extreme_of(function: Any, *given: Any) -> Operation:
    """`min` or `max` of two or more values. Of equals, the first."""
    result = cpu_target.typing_context.unify_types(*[plain(required(each)) for each in given])
    better = operator.lt if function is min else operator.gt
    beats = comparison(better, *((result, result) if result else given[:2])).emit

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        best = None
        for value, kind in zip(values, given, strict=True):
            value = present_value(context, builder, kind, value)
            value = context.cast(builder, value, required(kind), result)
            best = (
                value
                if best is None
                else select(builder, beats(context, builder, value, best), value, best)
            )
        context.nrt.incref(builder, result, best)
        return best

    return Operation(result, emit)


def membership(container: Any, member: Any) -> Operation:
    """`in`, with `==` as it is here."""
    if isinstance(container, Object) and container.member("__contains__"):
        return call(container.member("__contains__"), (container, member), {})
    if not isinstance(container, types.BaseTuple):
        return left_to_numba(operator.contains, container, member)
    tests = [comparison(operator.eq, item, member).emit for item in container]

    def emit(context: Any, builder: Any, items: Any, value: Any) -> Any:
        pairs = zip(tests, cgutils.unpack_tuple(builder, items), strict=True)
        return reduce(
            builder.or_,
            [test(context, builder, item, value) for test, item in pairs],
            cgutils.false_bit,
        )

    return Operation(types.boolean, emit)


def identity(function: Any, left: Any, right: Any) -> Operation:
    """`is` and `is not`, which for enum members and ids mean equality."""
    if any(isinstance(required(each), Opaque) for each in (left, right)):
        return comparison(operator.eq if function is operator.is_ else operator.ne, left, right)
    return left_to_numba(function, left, right)


def _teach_numba(function: Any) -> None:
    """Numba's own lists and sets compare their items."""

    @overload(function, (Opaque, Opaque))
    def _(left: Opaque, right: Opaque) -> Operation | None:
        return comparison(function, left, right) if plain(left) == plain(right) else None


for _function in COMPARISONS:
    _teach_numba(_function)
intrinsic(primitives.less)(partial(comparison, operator.lt))
intrinsic(primitives.equal)(partial(comparison, operator.eq))
