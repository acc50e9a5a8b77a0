"""Numba's types for a program's fields, and the conversions between them."""

from collections import namedtuple
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, from_dtype, types
from numba.core import cgutils
from numba.core.imputils import lower_cast, lower_constant
from numba.extending import models, register_model

from stepgraph.compiler import primitives
from stepgraph.compiler.codes import LABEL_INDEX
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
    misfit,
)
from stepgraph.compiler.messages import COUNTER_NAMES
from stepgraph.native.backend.pipeline import intrinsic
from stepgraph.native.backend.types import (
    WORD,
    Operation,
    Reference,
    Static,
    call,
    numba_type,
    refusal,
    stored_type,
)


class Opaque(types.Hashable):
    """An id, a label or an enum member: an integer that can be compared, and nothing else."""

    def __init__(self, field: Field) -> None:
        self.field = field
        super().__init__(field.name)

    @property
    def key(self) -> object:
        return self.field


class Word(Opaque):
    """A text written in the program. It is a label whose text is known at compile time."""

    keep_literal = True

    def __init__(self, text: str) -> None:
        self.text = text
        super().__init__(Text())

    @property
    def key(self) -> object:
        return self.text

    def __unliteral__(self) -> Opaque:
        return Opaque(self.field)

    def unify(self, _: Any, other: Any) -> Any:
        return Opaque(self.field) if plain(other) == Opaque(self.field) else None

    def can_convert_to(self, _: Any, other: Any) -> Any:
        from numba.core.typeconv import Conversion

        return Conversion.safe if other == Opaque(self.field) else None


def _model(manager: Any, opaque: Opaque) -> Any:
    return models.PrimitiveModel(manager, opaque, ir.IntType(8 * opaque.field.dtype.itemsize))


register_model(Opaque)(_model)
register_model(Word)(_model)
lower_cast(Opaque, Opaque)(lambda context, builder, given, wanted, value: value)
lower_constant(Opaque)(lambda context, _, opaque, held: context.get_value_type(opaque)(held.value))


def plain(given: Any) -> Any:
    return types.unliteral(given)


def type_name(given: Any) -> str:
    """What a user would call one of Numba's types."""
    given = plain(given)
    if isinstance(given, types.Optional):
        return f"{type_name(given.type)} | None"
    if isinstance(given, types.BaseNamedTuple):
        return str(given.instance_class.__name__)
    names = {types.int64: "int", types.float64: "float", types.none: "None"}
    families = {
        types.BaseTuple: "tuple",
        types.List: "list",
        types.Set: "set",
        types.Array: "array",
    }
    family = next((name for cls, name in families.items() if isinstance(given, cls)), None)
    return names.get(given) or family or str(given)


@cache
def _tuple_class(name: str, fields: tuple[str, ...]) -> type:
    """Records of equal name and fields are one type, however often their class is defined."""
    return namedtuple(name, fields)


@numba_type.register
def _(field: Scalar) -> Any:
    widest = {"i": np.int64, "f": np.float64}.get(field.dtype.kind, field.dtype)
    return from_dtype(np.dtype(widest))


@numba_type.register
def _(field: Record) -> Any:
    return _record_type(field, numba_type)


def _record_type(field: Record, member_type: Any) -> Any:
    cls = field.cls and _tuple_class(field.name, tuple(field.fields))
    return types.BaseTuple.from_types([member_type(each) for each in field.fields.values()], cls)


for _opaque in (VertexId, Text, Choice):
    numba_type.register(_opaque, Opaque)
numba_type.register(Maybe, lambda field: types.Optional(numba_type(field.field)))
numba_type.register(Collection, Reference)
numba_type.register(
    Array, lambda field: types.Array(from_dtype(field.item_dtype), field.dimensions, "C", True)
)
stored_type.register(Scalar, lambda field: from_dtype(field.dtype))
stored_type.register(Record, lambda field: _record_type(field, stored_type))
stored_type.register(Maybe, lambda field: types.Optional(stored_type(field.field)))


def _cast_record(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    members = zip(cgutils.unpack_tuple(builder, value), given, wanted, strict=True)
    return context.make_tuple(builder, wanted, [context.cast(builder, *each) for each in members])


for _pair in product((types.NamedTuple, types.NamedUniTuple), repeat=2):
    lower_cast(*_pair)(_cast_record)


def fail_if(context: Any, builder: Any, condition: Any, error: type, message: str) -> None:
    with cgutils.if_unlikely(builder, condition):
        context.call_conv.return_user_exc(builder, error, (message,))


def present_value(context: Any, builder: Any, given: Any, value: Any) -> Any:
    """The value inside an optional one, which must not be `None`."""
    if not isinstance(given, types.Optional):
        return value
    optional = context.make_helper(builder, given, value)
    missing = builder.not_(cgutils.as_bool_bit(builder, optional.valid))
    fail_if(context, builder, missing, TypeError, "a value that is needed here is None")
    return optional.data


def required(given: Any) -> Any:
    return given.type if isinstance(given, types.Optional) else given


def enum_table(builder: Any, numbers: list[int], member: Any) -> Any:
    """One of some integers, chosen by an enum member."""
    table = ir.Constant(ir.ArrayType(WORD, len(numbers)), numbers)
    name = builder.module.get_unique_name("enum")
    stored = cgutils.global_constant(builder, name, table)
    return builder.load(builder.gep(stored, [WORD(0), builder.zext(member, WORD)]))


def conversion(field: Field, given: Any) -> Operation:
    wanted, inner = numba_type(field), plain(required(given))
    if isinstance(field, Maybe):
        return _to_optional(field, given)
    if (
        isinstance(field, Record)
        and isinstance(inner, types.BaseTuple)
        and len(inner) == len(wanted)
    ):
        pairs = zip(field.fields.values(), required(given), strict=True)
        members = [conversion(*pair).emit for pair in pairs]

        def inside(context: Any, builder: Any, value: Any) -> Any:
            items = zip(members, cgutils.unpack_tuple(builder, value), strict=True)
            return context.make_tuple(
                builder, wanted, [emit(context, builder, v) for emit, v in items]
            )

    elif isinstance(field, Scalar) and _scalar_fits(field, inner):

        def inside(context: Any, builder: Any, value: Any) -> Any:
            value = context.cast(builder, value, required(given), inner)
            _check_range(context, builder, field, inner, value)
            narrowed = context.cast(builder, value, inner, stored_type(field))
            return context.cast(builder, narrowed, stored_type(field), wanted)

    elif inner == wanted:

        def inside(context: Any, builder: Any, value: Any) -> Any:
            return value

    else:
        raise refusal(misfit(type_name(inner), field.name))
    return Operation(
        wanted,
        lambda context, builder, value: inside(
            context, builder, present_value(context, builder, given, value)
        ),
    )


def _scalar_fits(field: Scalar, given: Any) -> bool:
    families = {"b": (), "f": (types.Integer, types.Float)}.get(field.dtype.kind, (types.Integer,))
    return isinstance(given, (types.Boolean, *families))


def _check_range(context: Any, builder: Any, field: Scalar, given: Any, value: Any) -> None:
    if field.dtype.kind not in "iu" or not isinstance(given, types.Integer):
        return
    if (not given.signed and field.dtype.kind == "u") or np.can_cast(given.name, field.dtype):
        return
    wide = ir.IntType(128)
    value = builder.sext(value, wide) if given.signed else builder.zext(value, wide)
    outside = builder.or_(
        builder.icmp_signed("<", value, wide(field.extreme(False))),
        builder.icmp_signed(">", value, wide(field.extreme(True))),
    )
    message = f"integer overflow: the value does not fit in {field.dtype.name}"
    fail_if(context, builder, outside, OverflowError, message)


def _to_optional(field: Maybe, given: Any) -> Operation:
    wanted = numba_type(field)
    inside = None if given == types.none else conversion(field.field, required(given))

    def emit(context: Any, builder: Any, value: Any) -> Any:
        result = cgutils.alloca_once(builder, context.get_value_type(wanted))
        builder.store(context.make_optional_none(builder, wanted.type), result)
        present = cgutils.true_bit
        if isinstance(given, types.Optional):
            optional = context.make_helper(builder, given, value)
            value, present = optional.data, cgutils.as_bool_bit(builder, optional.valid)
        if inside:
            with builder.if_then(present):
                converted = inside.emit(context, builder, value)
                builder.store(context.make_optional_value(builder, wanted.type, converted), result)
        return builder.load(result)

    return Operation(wanted, emit)


@intrinsic(primitives.convert)
def _(field: Static, given: Any) -> Operation:
    result, emit = conversion(field.value, given)
    return Operation(result, lambda context, builder, _, value: emit(context, builder, value))


@intrinsic(primitives.from_word)
def _(field: Static, given: Any) -> Operation:
    def emit(context: Any, builder: Any, _: Any, word: Any) -> Any:
        return context.cast(builder, word, given, from_dtype(field.value.dtype))

    return Operation(Opaque(field.value), emit)


@intrinsic(primitives.to_word)
def to_word(given: Any) -> Operation:
    if isinstance(given, types.BaseTuple):
        result, first = to_word(given[0])
        return Operation(
            result, lambda c, builder, value: first(c, builder, builder.extract_value(value, 0))
        )
    number = from_dtype(given.field.dtype) if isinstance(given, Opaque) else given
    result = types.float64 if isinstance(given, types.Float) else types.int64
    return Operation(
        result, lambda context, builder, value: context.cast(builder, value, number, result)
    )


@extending.intrinsic
def _word_of(_: Any, given: Opaque) -> Any:
    emit = to_word(given).emit
    return types.int64(given), lambda context, builder, _, values: emit(context, builder, *values)


@extending.overload_method(Opaque, "__hash__")
def _hash(value):  # type: ignore[no-untyped-def]
    return lambda value: _word_of(value)


@intrinsic(primitives.counter_key)
def _(schema: Static, given: Any, of_number: Static) -> Operation:
    field = getattr(required(given), "field", None)
    if not isinstance(field, Text | Choice) and not isinstance(required(given), types.Integer):
        raise refusal(f"{COUNTER_NAMES}, not by {type_name(given)}")

    def emit(context: Any, builder: Any, _: Any, value: Any, __: Any) -> Any:
        value = present_value(context, builder, given, value)
        if isinstance(field, Text):
            return builder.and_(value, WORD(LABEL_INDEX))
        if isinstance(field, Choice):
            return enum_table(
                builder, [schema.value.literals.index(m.name) for m in field.members], value
            )
        number = context.cast(builder, value, required(given), types.int64)
        return call(of_number.value, (types.int64,), {}).emit(context, builder, number)

    return Operation(types.int64, emit)


@intrinsic(primitives.mixed)
def _(state: Any, given: Any) -> Operation:
    def words(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
        if isinstance(kind, types.BaseTuple):
            items = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
            return [word for item in items for word in words(context, builder, *item)]
        if isinstance(kind, types.Optional):
            optional = context.make_helper(builder, kind, value)
            present = cgutils.as_bool_bit(builder, optional.valid)
            inner = words(context, builder, kind.type, optional.data)
            return [
                builder.zext(present, WORD),
                *(builder.select(present, w, WORD(0)) for w in inner),
            ]
        word = to_word(kind).emit(context, builder, value)
        # Adding zero makes -0.0 the 0.0 that it equals.
        return [
            word if word.type == WORD else builder.bitcast(builder.fadd(word, word.type(0)), WORD)
        ]

    def emit(context: Any, builder: Any, hashed: Any, value: Any) -> Any:
        hashed = context.cast(builder, hashed, state, types.int64)
        for word in words(context, builder, given, value):
            hashed = builder.mul(builder.xor(hashed, word), WORD(0x9E3779B97F4A7C15))
            hashed = builder.xor(hashed, builder.lshr(hashed, WORD(32)))
        return hashed

    return Operation(types.int64, emit)
