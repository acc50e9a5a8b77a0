"""The types that a program may declare: how each is stored, given and written."""

import ctypes
import math
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, Protocol

import numpy as np
import polars as pl

from stepgraph.compiler.series import NUMBERED, flat, is_numbered, nested, numbered, with_nulls
from stepgraph.native import Span, kernel
from stepgraph.native.kinds import INT, Kind, Number, Struct
from stepgraph.native.primitives import copy, span_at


class Codes(Protocol):
    """What one run's ids and labels are stored as."""

    alive: list[Span]
    """Arrays that lists and sets point into."""

    def pack_id(self, given: Any) -> int | None: ...
    def unpack_id(self, number: int | None) -> Any: ...
    def number_ids(self, ids: pl.Series) -> pl.Series: ...
    def pack_text(self, text: str) -> int: ...
    def unpack_text(self, code: int) -> str: ...
    def pack_texts(self, texts: pl.Series) -> Span: ...
    def unpack_texts(self, codes: Span) -> pl.Series: ...


class Field(Kind):
    """`pack` and `unpack` convert one value, and the other two a column.

    What does not fit raises `TypeError`, `ValueError` or `OverflowError`.
    """

    name: str
    """What a user would call the type."""

    def pack(self, value: Any, codes: Codes) -> Any:
        raise NotImplementedError

    def unpack(self, item: Any, codes: Codes) -> Any:
        raise NotImplementedError

    def from_series(self, series: pl.Series, codes: Codes) -> Span:
        """The series has no nulls, unless this type has a value for them."""
        raise NotImplementedError

    def to_series(self, array: Span, codes: Codes) -> pl.Series:
        raise NotImplementedError

    def extreme(self, greatest: bool) -> Any:
        """The stored value that no other exceeds, or that exceeds no other."""
        raise TypeError(f"there is no least or greatest {self.name}")

    def parts(self) -> Iterable["Field"]:
        yield self

    def refuse(self, value: object) -> TypeError:
        return TypeError(misfit(type(value).__name__, self.name))


def misfit(given: str, wanted: str) -> str:
    advice = (
        ". Use // or int(), or declare it a float" if (given, wanted) == ("float", "int") else ""
    )
    return f"a value of type {given} cannot be stored as {wanted}{advice}"


class Scalar(Field):
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"scalar {np.dtype(dtype).name}", dtype)
        self.name = {"int64": "int", "float64": "float"}.get(self.dtype.name, self.dtype.name)

    def pack(self, value: Any, codes: Codes) -> Any:
        fits = {"b": (), "i": (int, np.integer), "u": (int, np.integer)}
        allowed: Any = fits.get(self.dtype.kind, (int, np.integer, float, np.floating))
        if not issubclass(type(value), (bool, np.bool_, *allowed)):
            raise self.refuse(value)
        if self.dtype.kind in "bf":
            return self.dtype.type(value).item()
        if isinstance(value, np.unsignedinteger) and self.dtype.kind == "u":
            return int(value.astype(self.dtype))
        if not self.extreme(False) <= int(value) <= self.extreme(True):
            raise OverflowError(f"integer overflow: the value does not fit in {self.dtype.name}")
        return int(value)

    def unpack(self, item: Any, codes: Codes) -> Any:
        return self.dtype.type(item) if self.dtype.kind == "u" else item

    def from_series(self, series: pl.Series, codes: Codes) -> Span:
        if not (series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null)):
            raise ValueError("it does not hold numbers")
        given = (series.cast(pl.Float64) if series.dtype.is_decimal() else series).to_numpy()
        with np.errstate(invalid="ignore"):
            array = given.astype(self.dtype, copy=False)
        exact = self.dtype.kind == "f" or np.can_cast(given.dtype, self.dtype)
        if not exact and (array != given).any():
            raise ValueError(f"it holds {given[array != given][0]}")
        return array

    def to_series(self, array: Span, codes: Codes) -> pl.Series:
        return pl.Series(np.ascontiguousarray(array))

    def extreme(self, greatest: bool) -> Any:
        if self.dtype.kind in "bf":
            return greatest if self.dtype.kind == "b" else math.inf if greatest else -math.inf
        bits = 8 * self.dtype.itemsize - (self.dtype.kind == "i")
        return 2**bits - 1 if greatest else -(2**bits) * (self.dtype.kind == "i")


class VertexId(Field):
    name = "Id"

    def __init__(self, dtype: np.dtype[Any]) -> None:
        super().__init__(f"id {dtype.name}", dtype)
        self.none = 2 ** min(8 * dtype.itemsize, 63) - 1

    def pack(self, value: Any, codes: Codes) -> Any:
        number = codes.pack_id(value)
        return self.none if number is None else number

    def unpack(self, item: Any, codes: Codes) -> Any:
        return codes.unpack_id(None if item == self.none else item)

    def from_series(self, series: pl.Series, codes: Codes) -> Span:
        numbers = series.struct[NUMBERED] if is_numbered(series.dtype) else codes.number_ids(series)
        return numbers.cast(pl.Int64).fill_null(self.none).to_numpy().astype(self.dtype)

    def to_series(self, array: Span, codes: Codes) -> pl.Series:
        return numbered(with_nulls(pl.Series(np.ascontiguousarray(array)), array != self.none))

    def extreme(self, greatest: bool) -> Any:
        return self.none if greatest else 0


class Text(Field):
    name = "str"

    def __init__(self) -> None:
        super().__init__("text", np.int64)

    def pack(self, value: Any, codes: Codes) -> Any:
        if not isinstance(value, str):
            raise self.refuse(value)
        return codes.pack_text(value)

    def unpack(self, item: Any, codes: Codes) -> Any:
        return codes.unpack_text(item)

    def from_series(self, series: pl.Series, codes: Codes) -> Span:
        return codes.pack_texts(series.cast(pl.String))

    def to_series(self, array: Span, codes: Codes) -> pl.Series:
        return codes.unpack_texts(array)


class Choice(Field):
    """An enum, stored as the member's position, and read and written by name."""

    def __init__(self, cls: type[Enum]) -> None:
        self.cls, self.members, self.name = cls, list(cls), cls.__name__
        self.whole = issubclass(cls, int)
        if self.whole:
            self.members.sort(key=lambda member: member.value)
        members = [(member.name, member.value) for member in self.members]
        super().__init__(f"{'int ' * self.whole}enum {self.name}{members}", np.int32)

    def pack(self, value: Any, codes: Codes | None) -> Any:
        if not isinstance(value, self.cls):
            raise self.refuse(value)
        return self.members.index(value)

    def unpack(self, item: Any, codes: Codes) -> Any:
        return self.members[item]

    def from_series(self, series: pl.Series, codes: Codes) -> Span:
        places = {str(member.value): at for at, member in enumerate(self.members)}
        places |= {member.name.lower(): at for at, member in enumerate(self.members)}
        places |= {member.name: at for at, member in enumerate(self.members)}
        texts = series.cast(pl.String)
        found = {text: places.get(text, places.get(text.lower())) for text in texts.unique()}
        if unknown := sorted(text for text, place in found.items() if place is None):
            raise ValueError(f"it holds {unknown[0]!r}")
        return texts.replace_strict(found, return_dtype=pl.Int32).to_numpy().astype(np.int32)

    def to_series(self, array: Span, codes: Codes) -> pl.Series:
        return pl.Series([member.name for member in self.members]).gather(array.astype(np.uint32))


class Record(Field):
    """A `NamedTuple` or, with no class, a plain tuple."""

    def __init__(self, cls: Any, fields: Mapping[str, Field]) -> None:
        self.cls, self.fields, self.name = cls, dict(fields), cls.__name__ if cls else "tuple"
        layout = [(name, field.dtype) for name, field in fields.items()]
        super().__init__(f"{self.name}{self.fields}", layout)

    def pack(self, value: Any, codes: Codes) -> Any:
        if not isinstance(value, tuple) or len(value) != len(self.fields):
            raise self.refuse(value)
        return tuple(field.pack(value[at], codes) for at, field in enumerate(self.fields.values()))

    def unpack(self, item: Any, codes: Codes) -> Any:
        values = [field.unpack(item[at], codes) for at, field in enumerate(self.fields.values())]
        return self.cls(*values) if self.cls else tuple(values)

    def from_series(self, series: pl.Series, codes: Codes) -> Span:
        array = np.zeros(len(series), self.dtype)
        for name, field in self.fields.items():
            if not isinstance(series.dtype, pl.Struct) or name not in series.struct.fields:
                raise ValueError(f"it is not a struct with the field '{name}'")
            array[name] = column_array(field, series.struct[name], codes)
        return array

    def to_series(self, array: Span, codes: Codes) -> pl.Series:
        columns = {name: field.to_series(array[name], codes) for name, field in self.fields.items()}
        return pl.DataFrame(columns).to_struct()

    def extreme(self, greatest: bool) -> Any:
        return tuple(field.extreme(greatest) for field in self.fields.values())

    def parts(self) -> Iterable[Field]:
        yield self
        for field in self.fields.values():
            yield from field.parts()


class Maybe(Field):
    """A value or `None`."""

    def __init__(self, field: Field) -> None:
        self.field, self.name = field, f"{field.name} | None"
        super().__init__(f"maybe {field}", [("value", field.dtype), ("present", np.bool_)])
        self._none = np.zeros((), self.dtype).item()

    def pack(self, value: Any, codes: Codes) -> Any:
        return self._none if value is None else (self.field.pack(value, codes), True)

    def unpack(self, item: Any, codes: Codes) -> Any:
        return self.field.unpack(item[0], codes) if item[1] else None

    def from_series(self, series: pl.Series, codes: Codes) -> Span:
        array = np.zeros(len(series), self.dtype)
        array["present"] = present = series.is_not_null().to_numpy()
        if present.any():
            filled = present if series.has_nulls() else slice(None)
            array["value"][filled] = self.field.from_series(series.drop_nulls(), codes)
        return array

    def to_series(self, array: Span, codes: Codes) -> pl.Series:
        values, present = array["value"], np.ascontiguousarray(array["present"])
        if not isinstance(self.field, Scalar):
            values = np.where(present, values, np.zeros((), values.dtype))
        return with_nulls(self.field.to_series(values, codes), present)

    def parts(self) -> Iterable[Field]:
        yield self
        yield from self.field.parts()


class Collection(Field, Struct):
    """A list or a set: where its items are. With no capacity, they belong to something else."""

    def __init__(self, item: Field, unique: bool) -> None:
        self.item, self.unique = item, unique
        self.name = f"{'set' if unique else 'list'}[{item.name}]"
        layout = {"address": INT, "length": Number(np.int32), "capacity": Number(np.int32)}
        Struct.__init__(self, layout, constants={"item": item, "unique": unique})

    def pack(self, value: Any, codes: Codes) -> Any:
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise self.refuse(value)
        items = [self.item.pack(each, codes) for each in value]
        array = np.array(sorted(set(items)) if self.unique else items, self.item.dtype)
        codes.alive.append(array)
        return array.ctypes.data * bool(items), len(array), 0

    def unpack(self, item: Any, codes: Codes) -> Any:
        content = ctypes.string_at(item[0], item[1] * self.item.dtype.itemsize)
        values = np.frombuffer(content, self.item.dtype).tolist()
        return [self.item.unpack(value, codes) for value in values]

    def from_series(self, series: pl.Series, codes: Codes) -> Span:
        if series.dtype == pl.String or series.dtype.is_integer():
            series = series.cast(pl.String).str.split(";")
            if isinstance(self.item, Scalar):
                series = series.cast(pl.List(pl.Float64 if self.item.name == "float" else pl.Int64))
        if self.unique:
            series = series.list.unique(maintain_order=True)
        handles = np.zeros(len(series), self.dtype)
        handles["length"] = lengths = series.list.len().fill_null(0).to_numpy()
        handles["address"] = np.cumsum(lengths, dtype=np.int64) - lengths
        return self.attach(handles, column_array(self.item, flat(series), codes), codes)

    def to_series(self, array: Span, codes: Codes) -> pl.Series:
        lengths = array["length"]
        items = self._flatten(array)
        if self.unique and lengths.max(initial=0) > 1:
            items = items[np.lexsort((_sort_key(items), np.repeat(np.arange(len(array)), lengths)))]
        return nested(self.item.to_series(items, codes), lengths)

    def detach(self, handles: Span) -> tuple[Span, Span]:
        """Handles that count from the start of one array of items. Shared lists stay shared."""
        addresses = np.where(handles["length"] > 0, handles["address"], 0)
        _, firsts, which = np.unique(addresses, return_index=True, return_inverse=True)
        lengths, relative = handles["length"][firsts], handles.copy()
        relative["address"] = (np.cumsum(lengths, dtype=np.int64) - lengths)[which]
        return relative, self._flatten(handles[firsts])

    def attach(self, relative: Span, items: Span, codes: Codes) -> Span:
        items, handles = np.ascontiguousarray(items), relative.copy()
        codes.alive.append(items)
        handles["address"] = items.ctypes.data + relative["address"] * items.itemsize
        handles["capacity"] = 0
        return handles

    def _flatten(self, handles: Span) -> Span:
        items = np.empty(handles["length"].sum(dtype=np.int64), self.item.dtype)
        _join(np.ascontiguousarray(handles), items.itemsize, items.view(np.uint8))
        return items

    def parts(self) -> Iterable[Field]:
        yield self
        yield from self.item.parts()


def _sort_key(items: Span) -> Span:
    return np.argsort(np.argsort(items, kind="stable")) if items.dtype.names else items


@kernel
def _join(handles: Span, item_size: int, joined: Span) -> None:
    place = 0
    for handle in handles:
        copy(span_at(joined, handle.address, handle.length * item_size), joined[place:])
        place += handle.length * item_size


def column_array(field: Field, series: pl.Series, codes: Codes) -> Span:
    """A column as it is stored, unless it has blanks that the type has no value for."""
    if series.has_nulls() and not isinstance(field, Maybe | Collection | VertexId):
        raise ValueError("it has blanks")
    return field.from_series(series, codes)


class Array(Field):
    """A read-only NumPy array, stored as Numba describes one."""

    def __init__(self, dtype: np.dtype[Any], dimensions: int) -> None:
        self.item_dtype, self.dimensions, self.name = dtype, dimensions, "array"
        words = [(f"word{at}", np.int64) for at in range(5 + 2 * dimensions)]
        super().__init__(f"array {dtype} {dimensions}", words)

    def pack(self, value: Any, codes: Codes) -> Any:
        array = np.ascontiguousarray(value)
        if (array.dtype, array.ndim) != (self.item_dtype, self.dimensions):
            raise TypeError("an array must keep its dtype and its number of dimensions")
        codes.alive.append(array)
        return 0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides
