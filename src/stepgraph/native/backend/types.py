"""Numba's types for spans, structs, values and compile-time objects, and how each is stored."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing import signature
from numba.extending import models, register_model

from stepgraph.native.kinds import Fixed, Kind, Number, SpanOf, Struct

WORD = ir.IntType(64)
POINTER = ir.IntType(8).as_pointer()


class Operation(NamedTuple):
    """One piece of compiled code: its result type, and `emit(context, builder, *values)`."""

    result: Any
    emit: Callable[..., Any]


def refusal(message: str) -> Exception:
    """A typing error whose message can be found again inside Numba's long account of it."""
    error: Exception = TypingError(f"⟦{message}⟧")
    return error


class Callee(types.Callable):
    """A type whose calls `pipeline.Lower` emits from an `Operation`."""

    def operation(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Operation:
        """Its `emit` takes the callee's own value, the arguments, then the keywords' values."""
        raise NotImplementedError

    def get_call_type(self, _: Any, arguments: Any, keywords: Any) -> Any:
        if not all(each.is_precise() for each in (*arguments, *dict(keywords).values())):
            return None
        result = self.operation(tuple(arguments), dict(keywords)).result
        return signature(result, *arguments, *dict(keywords).values())

    def get_call_signatures(self) -> Any:
        return (), False

    def get_impl_key(self, _: Any) -> Any:
        return self


class Static(Callee, types.Dummy):
    """A Python object that is known at compile time and takes no room at run time."""

    def __init__(self, value: Any) -> None:
        self.value = value
        super().__init__(getattr(value, "__name__", type(value).__name__))

    @property
    def key(self) -> object:
        return id(self.value)

    def operation(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Operation:
        result, emit = call(self.value, arguments, keywords)
        return Operation(
            result, lambda context, builder, _, *values: emit(context, builder, *values)
        )


class Bound(Callee):
    """A method, whose value is the object that it is bound to."""

    def __init__(self, method: Any, this: Any) -> None:
        self.method, self.this = method, this
        super().__init__(f"{this}.{method.__name__}")

    @property
    def key(self) -> object:
        return id(self.method), self.this

    def operation(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Operation:
        return call(self.method, (self.this, *arguments), keywords)


@singledispatch
def call(callee: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Operation:
    """The operation that calls a compile-time object with arguments of the given types."""
    raise refusal(f"{getattr(callee, '_original', callee)} cannot be called in compiled code")


class Constant:
    """A value in Numba's IR that states its own type."""

    def __init__(self, numba_type: Any, value: Any = None) -> None:
        self._numba_type_ = numba_type
        self.value = value


class Native(types.IterableType):
    """A type of ours. It can be looped over if it has a length and items."""

    @property
    def iterator_type(self) -> Any:
        return Walk(self)

    def item_type(self) -> Any:
        raise NotImplementedError


class Walk(types.SimpleIteratorType):
    def __init__(self, sequence: Native) -> None:
        self.sequence = sequence
        super().__init__(f"iter({sequence})", sequence.item_type())

    @property
    def key(self) -> object:
        return self.sequence


class SpanType(Native):
    def __init__(self, item: Kind) -> None:
        self.item = item
        super().__init__(f"span({item.dtype.name})")

    @property
    def key(self) -> object:
        return self.item

    def item_type(self) -> Any:
        return numba_type(self.item)


class Object(Native):
    """A type with the methods and properties of a Python class."""

    cls: type

    def member(self, name: str) -> Any:
        return next(
            (vars(base)[name] for base in self.cls.__mro__[:-1] if name in vars(base)), None
        )

    def item_type(self) -> Any:
        if self.member("__getitem__") is None:
            raise refusal(f"a {self} cannot be looped over")
        return call(self.member("__getitem__"), (self, types.int64), {}).result


class Reference(Object):
    """The address of a struct."""

    def __init__(self, kind: Struct) -> None:
        self.kind, self.cls = kind, kind.methods
        super().__init__(f"&{kind.methods.__name__}")

    @property
    def key(self) -> object:
        return self.kind


class ValueType(Object):
    """An instance of a `Value` class."""

    def __init__(self, cls: type, fields: dict[str, Any]) -> None:
        self.cls, self.fields = cls, fields
        super().__init__(cls.__name__)

    @property
    def key(self) -> object:
        return self.cls, tuple(self.fields.items())


def register_struct(cls: type, members: Callable[[Any], list[tuple[str, Any]]]) -> None:
    """Represent the instances of a Numba type as a struct of the given members."""
    register_model(cls)(lambda manager, each: models.StructModel(manager, each, members(each)))


register_model(Static)(models.OpaqueModel)
register_model(Reference)(models.OpaqueModel)
register_model(Bound)(lambda manager, bound: manager.lookup(bound.this))
register_struct(SpanType, lambda _: [("start", types.voidptr), ("length", types.int64)])
register_struct(ValueType, lambda value: [(f"f{name}", t) for name, t in value.fields.items()])
register_struct(
    Walk, lambda walk: [("sequence", walk.sequence), ("at", types.EphemeralPointer(types.int64))]
)


@singledispatch
def numba_type(kind: Kind) -> Any:
    """What compiled code sees when it reads a value of this kind."""
    raise NotImplementedError(kind)


@numba_type.register
def _(kind: Number) -> Any:
    narrow = kind.dtype.kind in "iu" and kind.dtype.itemsize < 8
    return from_dtype(np.dtype(np.int64) if narrow else kind.dtype)


numba_type.register(SpanOf, lambda kind: SpanType(kind.item))
numba_type.register(Fixed, lambda kind: numba_type(kind.kind))
numba_type.register(Struct, lambda kind: Reference(kind))


@singledispatch
def stored_type(kind: Kind) -> Any:
    """The type that has this kind's layout, which may be narrower than what is read."""
    return from_dtype(kind.dtype) if isinstance(kind, Number) else numba_type(kind)


def load(context: Any, builder: Any, kind: Kind, place: Any, fixed: bool = False) -> Any:
    """Read the value at a byte pointer. A struct stays where it is."""
    if isinstance(kind, Fixed):
        return load(context, builder, kind.kind, place, fixed=True)
    if isinstance(kind, Struct):
        return place
    model = context.data_model_manager[stored_type(kind)]
    data = builder.load(builder.bitcast(place, model.get_data_type().as_pointer()))
    if fixed:
        data.set_metadata("invariant.load", builder.module.add_metadata([]))
    value = model.from_data(builder, data)
    return context.cast(builder, value, stored_type(kind), numba_type(kind))


def store(context: Any, builder: Any, kind: Kind, place: Any, value: Any, given: Any) -> None:
    """Write a value of the type `given` at a byte pointer. A struct is copied."""
    if isinstance(kind, Struct):
        assert given == Reference(kind), f"{given} is not a {kind}"
        cgutils.raw_memmove(builder, place, value, WORD(kind.dtype.itemsize), 1)
        return
    model = context.data_model_manager[stored_type(kind)]
    data = model.as_data(builder, context.cast(builder, value, given, stored_type(kind)))
    builder.store(data, builder.bitcast(place, data.type.as_pointer()))


def item_place(context: Any, builder: Any, span_type: SpanType, span: Any, index: Any) -> Any:
    """The byte pointer to an item of a span, given an int64 index."""
    offset = builder.mul(index, WORD(span_type.item.dtype.itemsize), flags=["nsw"])
    return builder.gep(builder.extract_value(span, 0), [offset])


def make_span(builder: Any, start: Any, length: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [start, length])
