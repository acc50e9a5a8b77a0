"""The machine code of each function in `primitives`."""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.numpy_support import as_dtype

from stepgraph.native import primitives
from stepgraph.native.backend.pipeline import intrinsic
from stepgraph.native.backend.types import (
    POINTER,
    WORD,
    Operation,
    SpanType,
    Static,
    item_place,
    make_span,
)
from stepgraph.native.kinds import INT, Number

_INT32 = ir.IntType(32)
_SLOW_TICKS, _FAST_TICKS = 64, 1024
_FAST_LOOK, _NANOSECONDS_A_POLL = 100_000, 50_000_000


def call_external(builder: Any, name: str, result: Any, *values: Any) -> Any:
    shape = ir.FunctionType(result, [value.type for value in values])
    function = builder.module.globals.get(name) or ir.Function(builder.module, shape, name)
    return builder.call(builder.bitcast(function, shape.as_pointer()), values)


def _symbol(builder: Any, name: str) -> Any:
    name = f"stepgraph_{name}"
    return builder.module.globals.get(name) or ir.GlobalVariable(
        builder.module, ir.IntType(8), name
    )


def _on_item(span: SpanType, given: tuple[Any, ...], result: Any, act: Any) -> Operation:
    """`act(builder, pointer, *operands)` on an integer item, with operands of the item's width."""
    integer = types.Integer.from_bitwidth(8 * span.item.dtype.itemsize, span.item.dtype.kind == "i")

    def emit(context: Any, builder: Any, items: Any, index: Any, *values: Any) -> Any:
        index = context.cast(builder, index, given[0], types.int64)
        place = item_place(context, builder, span, items, index)
        place = builder.bitcast(place, context.get_value_type(integer).as_pointer())
        pairs = zip(values, given[1:], strict=True)
        value = act(builder, place, *[context.cast(builder, *pair, integer) for pair in pairs])
        return (
            context.cast(builder, value, integer, result)
            if result in types.integer_domain
            else value
        )

    return Operation(result, emit)


@intrinsic(primitives.fetch_add)
def _(span: SpanType, *given: Any) -> Operation:
    def act(builder: Any, place: Any, amount: Any) -> Any:
        return builder.atomic_rmw("add", place, amount, "monotonic")

    return _on_item(span, given, span.item_type(), act)


@intrinsic(primitives.compare_swap)
def _(span: SpanType, *given: Any) -> Operation:
    def act(builder: Any, place: Any, expected: Any, value: Any) -> Any:
        return builder.extract_value(
            builder.cmpxchg(place, expected, value, "acq_rel", "acquire"), 1
        )

    return _on_item(span, given, types.boolean, act)


@intrinsic(primitives.load_acquire)
def _(span: SpanType, *given: Any) -> Operation:
    def act(builder: Any, place: Any) -> Any:
        return builder.load_atomic(place, "acquire", span.item.dtype.itemsize)

    return _on_item(span, given, span.item_type(), act)


@intrinsic(primitives.store_release)
def _(span: SpanType, *given: Any) -> Operation:
    def act(builder: Any, place: Any, value: Any) -> None:
        builder.store_atomic(value, place, "release", span.item.dtype.itemsize)

    return _on_item(span, given, types.none, act)


@intrinsic(primitives.choose)
def _(condition: Any, chosen: Any, otherwise: Any) -> Operation:
    def emit(context: Any, builder: Any, test: Any, first: Any, second: Any) -> Any:
        second = context.cast(builder, second, otherwise, chosen)
        return select(builder, context.cast(builder, test, condition, types.boolean), first, second)

    return Operation(chosen, emit)


def select(builder: Any, condition: Any, first: Any, second: Any) -> Any:
    """Member by member, and marked so that LLVM does not turn it back into a branch."""
    if isinstance(first.type, ir.Aggregate):
        result = first
        for at in range(len(first.type.elements)):
            pair = builder.extract_value(first, at), builder.extract_value(second, at)
            result = builder.insert_value(result, select(builder, condition, *pair), at)
        return result
    result = builder.select(condition, first, second)
    result.set_metadata("unpredictable", builder.module.add_metadata([]))
    return result


def _prefetch(writing: bool, locality: int, span: SpanType, index: Any) -> Operation:
    def emit(context: Any, builder: Any, items: Any, position: Any) -> None:
        position = context.cast(builder, position, index, types.int64)
        place = item_place(context, builder, span, items, position)
        flags = _INT32(int(writing)), _INT32(locality), _INT32(1)
        call_external(builder, "llvm.prefetch.p0", ir.VoidType(), place, *flags)

    return Operation(types.none, emit)


intrinsic(primitives.prefetch)(partial(_prefetch, False, 3))
intrinsic(primitives.prefetch_to_write)(partial(_prefetch, True, 3))
intrinsic(primitives.prefetch_far)(partial(_prefetch, False, 2))


@intrinsic(primitives.span_at)
def _(like: Any, address: Any, length: Any) -> Operation:
    def emit(context: Any, builder: Any, _: Any, start: Any, size: Any) -> Any:
        start = builder.inttoptr(context.cast(builder, start, address, types.int64), POINTER)
        return make_span(builder, start, context.cast(builder, size, length, types.int64))

    if isinstance(like, Static):
        return Operation(SpanType(like.value), emit)
    scalar = isinstance(like, types.NumberClass)
    return Operation(SpanType(Number(np.dtype(as_dtype(like.dtype)))) if scalar else like, emit)


@intrinsic(primitives.address_of)
def _(span: SpanType) -> Operation:
    return Operation(
        types.int64,
        lambda _, builder, items: builder.ptrtoint(builder.extract_value(items, 0), WORD),
    )


@intrinsic(primitives.item_size)
def _(span: SpanType) -> Operation:
    return Operation(types.int64, lambda *_: WORD(span.item.dtype.itemsize))


@intrinsic(primitives.copy)
def _(source: SpanType, destination: SpanType) -> Operation:
    def emit(_: Any, builder: Any, items: Any, to: Any) -> None:
        start, count = builder.extract_value(items, 0), builder.extract_value(items, 1)
        size = source.item.dtype.itemsize
        cgutils.raw_memmove(builder, builder.extract_value(to, 0), start, count, size)

    assert source == destination, (source, destination)
    return Operation(types.none, emit)


@intrinsic(primitives.trailing_zeros)
def _(word: Any) -> Operation:
    return Operation(word, lambda _, builder, value: builder.cttz(value, cgutils.false_bit))


@intrinsic(primitives.swap_bytes)
def _(word: Any) -> Operation:
    return Operation(word, lambda _, builder, value: builder.bswap(value))


@intrinsic(primitives.call_c)
def _(name: types.StringLiteral, *given: Any) -> Operation:
    def emit(context: Any, builder: Any, _: Any, *values: Any) -> Any:
        words = [
            context.cast(builder, *pair, types.int64) for pair in zip(values, given, strict=True)
        ]
        return call_external(builder, name.literal_value, WORD, *words)

    return Operation(types.int64, emit)


@intrinsic(primitives.hook_cell)
def _(name: types.StringLiteral) -> Operation:
    return Operation(
        SpanType(INT),
        lambda _, builder, __: make_span(builder, _symbol(builder, name.literal_value), WORD(1)),
    )


def _call_hook(context: Any, builder: Any, hook: str, argument: Any) -> None:
    python = context.get_python_api(builder)
    held = call_external(builder, "PyGILState_Ensure", _INT32)
    number = python.long_from_longlong(argument)
    result = python.call_function_objargs(_symbol(builder, hook), [number])
    python.decref(number)
    python.decref(result)
    call_external(builder, "PyGILState_Release", ir.VoidType(), held)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        context.call_conv.return_exc(builder)


@intrinsic(primitives.call_python)
def _(hook: types.StringLiteral, given: Any) -> Operation:
    def emit(context: Any, builder: Any, _: Any, argument: Any) -> None:
        _call_hook(
            context,
            builder,
            hook.literal_value,
            context.cast(builder, argument, given, types.int64),
        )

    return Operation(types.none, emit)


def emit_tick(context: Any, builder: Any) -> None:
    """Look at the clock every so many ticks, and visit Python if this call has run for a while.

    A look stalls the processor, so there are fewer of them while the ticks come fast.
    """
    with builder.goto_entry_block():
        left, looked, deadline = (builder.alloca(WORD) for _ in range(3))
        time = builder.alloca(WORD, 2)
        for cell, value in ((left, _SLOW_TICKS), (looked, 0), (deadline, 0)):
            builder.store(WORD(value), cell)
    builder.store(count := builder.sub(builder.load(left), WORD(1)), left)
    with cgutils.if_unlikely(builder, builder.icmp_signed("==", count, WORD(0))):
        call_external(builder, "timespec_get", _INT32, time, _INT32(1))
        seconds, fraction = builder.load(time), builder.load(builder.gep(time, [WORD(1)]))
        now = builder.add(
            builder.mul(seconds, WORD(10**9)), builder.and_(fraction, WORD(2**32 - 1))
        )
        fast = builder.icmp_signed("<", builder.sub(now, builder.load(looked)), WORD(_FAST_LOOK))
        builder.store(builder.select(fast, WORD(_FAST_TICKS), WORD(_SLOW_TICKS)), left)
        builder.store(now, looked)
        previous = builder.load(deadline)
        with cgutils.if_unlikely(builder, builder.icmp_signed(">", now, previous)):
            builder.store(builder.add(now, WORD(_NANOSECONDS_A_POLL)), deadline)
            with builder.if_then(builder.icmp_signed("!=", previous, WORD(0))):
                _call_hook(context, builder, "poll", WORD(0))


intrinsic(primitives.tick)(lambda: Operation(types.none, emit_tick))
