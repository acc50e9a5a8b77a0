"""Python's operators as they are in a user's code: never silently wrong."""

import math
import operator
from functools import partial, reduce
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError

from stepgraph.compiler import primitives
from stepgraph.compiler.backend.values import (
    Opaque,
    enum_table,
    fail_if,
    plain,
    present_value,
    required,
    type_name,
)
from stepgraph.compiler.fields import Choice, Text, VertexId
from stepgraph.model.values import NOT_AN_ID
from stepgraph.native.backend.access import overload
from stepgraph.native.backend.intrinsics import select
from stepgraph.native.backend.pipeline import intrinsic, numba_call
from stepgraph.native.backend.types import WORD, Object, Operation, call, refusal

COMPARISONS = {
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}
_NAMES = "add sub mul truediv floordiv mod pow lshift rshift and or xor".split()  # noqa: SIM905
ARITHMETIC = {getattr(operator, f"__{name}__"): name for name in _NAMES}
IN_PLACE = {getattr(operator, f"__i{name}__"): plain_ for plain_, name in ARITHMETIC.items()}
_OVERFLOW = "integer overflow: the result does not fit in 64 bits"
_LEAST = WORD(-(2**63))


def _number_type(given: Any) -> Any:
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


def _on_numbers(result: Any, given: tuple[Any, ...], wanted: list[Any], act: Any) -> Operation:
    def emit(context: Any, builder: Any, *values: Any) -> Any:
        operands = zip(values, given, wanted, strict=True)
        return act(context, builder, *[as_number(context, builder, *each) for each in operands])

    return Operation(result, emit)


def _method(name: str, left: Any, right: Any, in_place: bool = False) -> Operation | None:
    """The operation of a list or set of ours on either side."""
    for method in (f"__i{name}__",) * in_place + (f"__{name}__",):
        if isinstance(left, Object) and left.member(method):
            return call(left.member(method), (left, right), {})
    mirrored = f"__{name}__" if name in ("eq", "ne") else f"__r{name}__"
    if isinstance(right, Object) and right.member(mirrored):
        result, emit = call(right.member(mirrored), (right, left), {})
        return Operation(result, lambda context, builder, a, b: emit(context, builder, b, a))
    return None


def _numba(function: Any, *given: Any) -> Operation:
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


def arithmetic(function: Any, left: Any, right: Any) -> Operation:
    base = IN_PLACE.get(function, function)
    name, numbers = ARITHMETIC[base], [_number_type(left), _number_type(right)]
    if None in numbers:
        return _method(name, left, right, base is not function) or _numba(function, left, right)
    if name in ("and", "or", "xor") and plain(left) == plain(right) == types.boolean:
        return numba_call(base, types.boolean, types.boolean)
    if name == "truediv" or any(isinstance(number, types.Float) for number in numbers):
        result, emit = _numba(base, types.float64, types.float64)
        act = partial(_float_power, emit) if name == "pow" else emit
        return _on_numbers(result, (left, right), [types.float64] * 2, act)
    huge = [
        isinstance(each, types.Literal) and each.literal_value >= 2**63 for each in (left, right)
    ]
    unsigned = [n for n, large in zip(numbers, huge, strict=True) if not n.signed and not large]
    if any(huge) and not unsigned:
        raise refusal("this number does not fit in an int. For hashing, wrap it in np.uint64()")
    result = max(unsigned, key=lambda each: each.bitwidth) if unsigned else types.int64
    return _on_numbers(result, (left, right), [result] * 2, partial(_integers, base, result))


def _integers(function: Any, kind: Any, context: Any, builder: Any, left: Any, right: Any) -> Any:
    name = ARITHMETIC[function]
    if name in ("lshift", "rshift"):
        return _shift(name == "lshift", kind, context, builder, left, right)
    if kind.signed and name in ("add", "sub", "mul"):
        both = getattr(builder, f"s{name}_with_overflow")(left, right)
        fail_if(context, builder, builder.extract_value(both, 1), OverflowError, _OVERFLOW)
        return builder.extract_value(both, 0)
    if kind.signed and name == "pow":
        return call(_power, (kind, kind), {}).emit(context, builder, left, right)
    if kind.signed and name == "floordiv":
        least, flips = (
            builder.icmp_signed("==", left, _LEAST),
            builder.icmp_signed("==", right, WORD(-1)),
        )
        fail_if(context, builder, builder.and_(least, flips), OverflowError, _OVERFLOW)
    result, emit = numba_call(function, kind, kind)
    return context.cast(builder, emit(context, builder, left, right), result, kind)


def _shift(leftward: bool, kind: Any, context: Any, builder: Any, value: Any, count: Any) -> Any:
    top, zero = count.type(kind.bitwidth - 1), count.type(0)
    far = builder.icmp_unsigned(">", count, top)
    within = builder.select(far, top, count)
    if not kind.signed:
        return builder.select(far, zero, (builder.shl if leftward else builder.lshr)(value, within))
    fail_if(
        context, builder, builder.icmp_signed("<", count, zero), ValueError, "negative shift count"
    )
    if not leftward:
        return builder.ashr(value, within)
    shifted = builder.select(far, zero, builder.shl(value, within))
    lost = builder.icmp_signed("!=", builder.ashr(shifted, within), value)
    fail_if(context, builder, lost, OverflowError, _OVERFLOW)
    return shifted


def _checked_multiply(left: int, right: int) -> int:
    raise NotImplementedError


def _power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ValueError("an int to a negative power is not an int; make the base a float")
    result = 1
    while exponent:
        if exponent & 1:
            result = _checked_multiply(result, base)
        exponent >>= 1
        if exponent:
            base = _checked_multiply(base, base)
    return result


def _float_power(power: Any, context: Any, builder: Any, base: Any, exponent: Any) -> Any:
    zero = builder.fcmp_ordered("==", base, base.type(0))
    divides = builder.and_(zero, builder.fcmp_ordered("<", exponent, base.type(0)))
    fail_if(context, builder, divides, ZeroDivisionError, "division by zero")
    return _in_domain(context, builder, power(context, builder, base, exponent), base, exponent)


def _in_domain(context: Any, builder: Any, result: Any, *operands: Any) -> Any:
    """Raise where finite operands gave a result that is not."""

    def finite(value: Any) -> Any:
        return builder.fcmp_ordered("==", builder.fsub(value, value), value.type(0))

    wrong = builder.not_(finite(result))
    for operand in operands:
        wrong = builder.and_(wrong, finite(operand))
    fail_if(context, builder, wrong, ValueError, "math domain or range error")
    return result


def mathematical(function: Any, *given: Any) -> Operation:
    """A function of `math` that Python would have raise, where C returns NaN or infinity."""
    floats = [types.float64] * len(given)
    emit = _numba(function, *(floats if all(map(_number_type, given)) else given)).emit

    def act(context: Any, builder: Any, *values: Any) -> Any:
        return _in_domain(context, builder, emit(context, builder, *values), *values)

    return _on_numbers(types.float64, given, floats, act)


def unary(function: Any, given: Any) -> Operation:
    """Negation and `abs`."""
    number = _number_type(given)
    if number is None:
        return _numba(function, given)
    result, emit = numba_call(function, number)

    def act(context: Any, builder: Any, value: Any) -> Any:
        if number == types.int64:
            fail_if(
                context, builder, builder.icmp_signed("==", value, _LEAST), OverflowError, _OVERFLOW
            )
        return context.cast(builder, emit(context, builder, value), result, number)

    return _on_numbers(number, (given,), [number], act)


def to_integer(function: Any, given: Any, *more: Any) -> Operation:
    """`int`, `round`, `floor`, `ceil` and `trunc`."""
    number = _number_type(given)
    if number is None or more:
        return _numba(function, given, *more)

    def act(context: Any, builder: Any, value: Any) -> Any:
        if isinstance(number, types.Float):
            low = builder.fcmp_unordered("<", value, value.type(-(2.0**63)))
            high = builder.fcmp_unordered(">=", value, value.type(2.0**63))
            fail_if(context, builder, builder.or_(low, high), OverflowError, _OVERFLOW)
            return numba_call(function, number).emit(context, builder, value)
        if number == types.uint64:
            fail_if(
                context, builder, builder.icmp_signed("<", value, WORD(0)), OverflowError, _OVERFLOW
            )
        return context.cast(builder, value, number, types.int64)

    return _on_numbers(types.int64, (given,), [number], act)


def comparison(function: Any, left: Any, right: Any) -> Operation:
    sign = COMPARISONS[function]
    if sign in ("==", "!=") and any(
        isinstance(e, types.Optional | types.NoneType) for e in (left, right)
    ):
        return _equality_with_none(function, left, right)
    one, other = plain(required(left)), plain(required(right))
    numbers = [_number_type(left), _number_type(right)]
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
        return _on_numbers(
            types.boolean, (left, right), numbers, numba_call(function, *numbers).emit
        )
    else:
        return _method(function.__name__, left, right) or _numba(function, left, right)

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
    from numba.core.registry import cpu_target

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
        return _numba(operator.contains, container, member)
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
    return _numba(function, left, right)


def _teach_numba(function: Any) -> None:
    """Numba's own lists and sets compare their items."""

    @overload(function, (Opaque, Opaque))
    def _(left: Opaque, right: Opaque) -> Operation | None:
        return comparison(function, left, right) if plain(left) == plain(right) else None


for _function in COMPARISONS:
    _teach_numba(_function)
intrinsic(_checked_multiply)(partial(arithmetic, operator.mul))
intrinsic(primitives.checked_add)(partial(arithmetic, operator.add))
intrinsic(primitives.less)(partial(comparison, operator.lt))
intrinsic(primitives.equal)(partial(comparison, operator.eq))

_MATHEMATICAL = (math.sqrt, math.log, math.log2, math.log10, math.log1p, math.exp, math.pow)
OPERATORS: dict[Any, Any] = {
    operator.contains: membership,
    **{each: partial(arithmetic, each) for each in (*ARITHMETIC, *IN_PLACE)},
    **{each: partial(comparison, each) for each in COMPARISONS},
    **{each: partial(identity, each) for each in (operator.is_, operator.is_not)},
    **{each: partial(unary, each) for each in (operator.neg, abs)},
    **{each: partial(to_integer, each) for each in (int, round, math.floor, math.ceil, math.trunc)},
    **{each: partial(mathematical, each) for each in (*_MATHEMATICAL, math.acos, math.asin)},
}
"""For each operator or function that is checked, what gives its operation from operand types."""
