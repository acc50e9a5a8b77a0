"""Attributes, items, lengths and loops for the types in `types`."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import (
    RefType,
    impl_ret_borrowed,
    iternext_impl,
    lower_builtin,
    lower_constant,
    lower_getattr_generic,
)
from numba.core.typing import signature
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)

from stepgraph.native.backend.types import (
    WORD,
    Bound,
    Native,
    Object,
    Operation,
    Reference,
    SpanType,
    Static,
    ValueType,
    Walk,
    call,
    item_place,
    load,
    make_span,
    numba_type,
    refusal,
    store,
)

Resolver = Callable[..., Operation | None]


def _field_place(builder: Any, owner: Reference, value: Any, name: str) -> Any:
    return builder.gep(value, [WORD(owner.kind.offsets[name])])


def _unknown(owner: Object, name: str) -> Exception:
    explain = owner.member("_explain_unknown")
    return refusal(explain.__func__(name) if explain else f"a {owner} has no attribute '{name}'")


def attribute(owner: Object, name: str) -> Operation:
    if isinstance(owner, ValueType) and name in owner.fields:
        position = list(owner.fields).index(name)
        return Operation(
            owner.fields[name],
            lambda context, builder, value: impl_ret_borrowed(
                context, builder, owner.fields[name], builder.extract_value(value, position)
            ),
        )
    if isinstance(owner, Reference) and name in owner.kind.fields:
        kind = owner.kind.fields[name]
        return Operation(
            numba_type(kind),
            lambda context, builder, value: load(
                context, builder, kind, _field_place(builder, owner, value, name)
            ),
        )
    member = owner.member(name)
    if isinstance(member, property):
        return call(member.fget, (owner,), {})
    if isinstance(member, staticmethod):
        return Operation(Static(member.__func__), lambda context, *_: context.get_dummy_value())
    if callable(member):
        return Operation(
            Bound(member, owner),
            lambda context, builder, value: impl_ret_borrowed(context, builder, owner, value),
        )
    raise _unknown(owner, name)


def assignment(owner: Object, name: str, given: Any) -> Operation:
    if isinstance(owner, Reference) and name in owner.kind.fields:
        kind = owner.kind.fields[name]
        return Operation(
            types.none,
            lambda context, builder, target, value: store(
                context, builder, kind, _field_place(builder, owner, target, name), value, given
            ),
        )
    member = owner.member(name)
    if member is None:
        raise _unknown(owner, name)
    if not isinstance(member, property) or member.fset is None:
        raise refusal(f"'{name}' cannot be changed here")
    return call(member.fset, (owner, given), {})


def set_attribute(owner: Any, name: types.StringLiteral, given: Any) -> Operation:
    """`setattr`, which `pipeline` puts in place of each assignment to an attribute."""
    if not isinstance(owner, Object):
        raise refusal(f"'{name.literal_value}' cannot be changed: a {owner} is read-only")
    emit = assignment(owner, name.literal_value, given).emit
    return Operation(
        types.none, lambda c, builder, target, _, value: emit(c, builder, target, value)
    )


@infer_getattr
class _Attributes(AttributeTemplate):
    key = Object

    def generic_resolve(self, owner: Object, name: str) -> Any:
        return attribute(owner, name).result


@lower_getattr_generic(Object)
def _get(context: Any, builder: Any, owner: Object, value: Any, name: str) -> Any:
    return attribute(owner, name).emit(context, builder, value)


@lower_constant(Static)
def _nothing(context: Any, *_: Any) -> Any:
    return context.get_dummy_value()


def overload(function: Any, *patterns: tuple[Any, ...]) -> Callable[[Resolver], Resolver]:
    """Teach all of Numba, its own library too, to apply `function` to arguments of our types."""

    def register(resolve: Resolver) -> Resolver:
        class Template(AbstractTemplate):
            def generic(self, arguments: Any, keywords: Any) -> Any:
                fits = any(
                    len(pattern) == len(arguments) and all(map(isinstance, arguments, pattern))
                    for pattern in patterns
                )
                operation = resolve(*arguments) if fits and not keywords else None
                return operation and signature(operation.result, *arguments)

        def lower(context: Any, builder: Any, called: Any, values: Any) -> Any:
            operation = resolve(*called.args)
            assert operation is not None
            result = operation.emit(context, builder, *values)
            return context.get_dummy_value() if result is None else result

        infer_global(function)(Template)
        for pattern in patterns:
            lower_builtin(function, *pattern)(lower)
        return resolve

    return register


def _special(name: str, owner: Object, *others: Any) -> Operation | None:
    method = owner.member(name)
    return None if method is None else call(method, (owner, *others), {})


@overload(len, (Native,))
def length(sequence: Native) -> Any:
    if isinstance(sequence, Object):
        return _special("__len__", sequence)
    return Operation(types.int64, lambda _, builder, span: builder.extract_value(span, 1))


def _compare_length(sign: str, sequence: Native) -> Operation | None:
    size = length(sequence)
    return size and Operation(
        types.boolean,
        lambda context, builder, value: builder.icmp_signed(
            sign, size.emit(context, builder, value), WORD(0)
        ),
    )


overload(bool, (Native,))(partial(_compare_length, "!="))
overload(operator.not_, (Native,))(partial(_compare_length, "=="))


@overload(
    operator.getitem, (SpanType, types.Integer), (SpanType, types.SliceType), (Object, types.Type)
)
def item(sequence: Native, index: Any) -> Any:
    sliced = isinstance(index, types.SliceType)
    if isinstance(sequence, Object):
        other = "_slice" if sliced else "_lookup"
        return _special(
            "__getitem__" if isinstance(index, types.Integer) else other, sequence, index
        )
    assert isinstance(sequence, SpanType)

    def one(context: Any, builder: Any, span: Any, position: Any) -> Any:
        position = context.cast(builder, position, index, types.int64)
        place = item_place(context, builder, sequence, span, position)
        return load(context, builder, sequence.item, place)

    def part(context: Any, builder: Any, span: Any, bounds: Any) -> Any:
        bounds, size = context.make_helper(builder, index, bounds), builder.extract_value(span, 1)
        stop = builder.select(builder.icmp_signed("<", bounds.stop, size), bounds.stop, size)
        start = item_place(context, builder, sequence, span, bounds.start)
        return make_span(builder, start, builder.sub(stop, bounds.start))

    return Operation(sequence, part) if sliced else Operation(sequence.item_type(), one)


@overload(operator.setitem, (SpanType, types.Integer, types.Type), (Object, types.Type, types.Type))
def _set_item(sequence: Native, index: Any, given: Any) -> Operation | None:
    if isinstance(sequence, Object):
        return _special("__setitem__", sequence, index, given)
    assert isinstance(sequence, SpanType)

    def emit(context: Any, builder: Any, span: Any, position: Any, value: Any) -> None:
        position = context.cast(builder, position, index, types.int64)
        place = item_place(context, builder, sequence, span, position)
        store(context, builder, sequence.item, place, value, given)

    return Operation(types.none, emit)


@overload(operator.contains, (Object, types.Type))
def _contains(sequence: Object, member: Any) -> Operation | None:
    return _special("__contains__", sequence, member)


@lower_builtin("getiter", Native)
def _start_walk(context: Any, builder: Any, called: Any, values: Any) -> Any:
    walk = context.make_helper(builder, called.return_type)
    walk.sequence, walk.at = values[0], cgutils.alloca_once_value(builder, WORD(0))
    return impl_ret_borrowed(context, builder, called.return_type, walk._getvalue())


@lower_builtin("iternext", Walk)
@iternext_impl(RefType.NEW)
def _step(context: Any, builder: Any, called: Any, values: Any, result: Any) -> None:
    sequence = called.args[0].sequence
    walk = context.make_helper(builder, called.args[0], values[0])
    position = builder.load(walk.at)
    measure, fetch = length(sequence), item(sequence, types.int64)
    assert measure is not None
    assert fetch is not None
    size = measure.emit(context, builder, walk.sequence)
    more = builder.icmp_signed("<", position, size)
    result.set_valid(more)
    with builder.if_then(more):
        result.yield_(fetch.emit(context, builder, walk.sequence, position))
        builder.store(builder.add(position, WORD(1), flags=["nsw"]), walk.at)
