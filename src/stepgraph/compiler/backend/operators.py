"""Python's operators as they are in a user's code: never silently wrong."""

import math
import operator
from functools import partial
from typing import Any

from numba import types

from stepgraph.compiler import primitives
from stepgraph.compiler.backend.comparisons import comparison, identity, membership
from stepgraph.compiler.backend.operands import (
    COMPARISONS,
    left_to_numba,
    number_type,
    on_numbers,
    own_method,
)
from stepgraph.compiler.backend.values import fail_if, plain
from stepgraph.native.backend.pipeline import intrinsic, numba_call
from stepgraph.native.backend.types import WORD, Operation, call, refusal

_NAMES = "add sub mul truediv floordiv mod pow lshift rshift and or xor".split()  # noqa: SIM905
ARITHMETIC = {getattr(operator, f"__{name}__"): name for name in _NAMES}
IN_PLACE = {getattr(operator, f"__i{name}__"): plain_ for plain_, name in ARITHMETIC.items()}
_OVERFLOW = "integer overflow: the result does not fit in 64 bits"
_LEAST = WORD(-(2**63))


def arithmetic(function: Any, left: Any, right: Any) -> Operation:
    base = IN_PLACE.get(function, function)
    name, numbers = ARITHMETIC[base], [number_type(left), number_type(right)]
    if None in numbers:
        own = own_method(name, left, right, base is not function)
        return own or left_to_numba(function, left, right)
    if name in ("and", "or", "xor") and plain(left) == plain(right) == types.boolean:
        return numba_call(base, types.boolean, types.boolean)
    if name == "truediv" or any(isinstance(number, types.Float) for number in numbers):
        result, emit = left_to_numba(base, types.float64, types.float64)
        act = partial(_float_power, emit) if name == "pow" else emit
        return on_numbers(result, (left, right), [types.float64] * 2, act)
    huge = [
        isinstance(each, types.Literal) and each.literal_value >= 2**63 for each in (left, right)
    ]
    unsigned = [n for n, large in zip(numbers, huge, strict=True) if not n.signed and not large]
    if any(huge) and not unsigned:
        raise refusal("this number does not fit in an int. For hashing, wrap it in np.uint64()")
    result = max(unsigned, key=lambda each: each.bitwidth) if unsigned else types.int64
    return on_numbers(result, (left, right), [result] * 2, partial(_integers, base, result))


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
        least = builder.icmp_signed("==", left, _LEAST)
        flips = builder.icmp_signed("==", right, WORD(-1))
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
    emit = left_to_numba(function, *(floats if all(map(number_type, given)) else given)).emit

    def act(context: Any, builder: Any, *values: Any) -> Any:
        return _in_domain(context, builder, emit(context, builder, *values), *values)

    return on_numbers(types.float64, given, floats, act)


def unary(function: Any, given: Any) -> Operation:
    """Negation and `abs`."""
    number = number_type(given)
    if number is None:
        return left_to_numba(function, given)
    result, emit = numba_call(function, number)

    def act(context: Any, builder: Any, value: Any) -> Any:
        if number == types.int64:
            fail_if(
                context, builder, builder.icmp_signed("==", value, _LEAST), OverflowError, _OVERFLOW
            )
        return context.cast(builder, emit(context, builder, value), result, number)

    return on_numbers(number, (given,), [number], act)


def to_integer(function: Any, given: Any, *more: Any) -> Operation:
    """`int`, `round`, `floor`, `ceil` and `trunc`."""
    number = number_type(given)
    if number is None or more:
        return left_to_numba(function, given, *more)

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

    return on_numbers(types.int64, (given,), [number], act)


intrinsic(_checked_multiply)(partial(arithmetic, operator.mul))
intrinsic(primitives.checked_add)(partial(arithmetic, operator.add))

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
