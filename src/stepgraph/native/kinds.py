"""How values lie in memory, described once for NumPy and for compiled code."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Span: TypeAlias = NDArray[Any]
"""An array in Python; a pointer and a length in a kernel."""


class Kind:
    """A layout in memory. Equal keys mean equal machine code, in any process."""

    def __init__(self, key: str, dtype: DTypeLike) -> None:
        self.key = key
        self.dtype = np.dtype(dtype, align=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kind) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return self.key


class Number(Kind):
    """A NumPy scalar. Kernels read the narrow integers as int64."""

    def __init__(self, dtype: DTypeLike) -> None:
        super().__init__(np.dtype(dtype).name, dtype)


class SpanOf(Kind):
    """The address and length of an array."""

    def __init__(self, item: Kind) -> None:
        super().__init__(f"[{item}]", [("address", np.int64), ("length", np.int64)])
        self.item = item


class Fixed(Kind):
    """A field that no kernel changes, so that it may be kept in a register."""

    def __init__(self, kind: Kind) -> None:
        super().__init__(f"fixed {kind}", kind.dtype)
        self.kind = kind


class Struct(Kind):
    """Named fields, which a kernel reads and writes in place.

    The functions of the class `methods` can be called on it. `constants` are attributes known at
    compile time, so an `if` on one costs nothing; the `repr` of each must identify its content.
    A constant's method `before_compiling`, if it has one, may teach the backend its types.
    """

    def __init__(
        self,
        fields: Mapping[str, Kind],
        methods: type = object,
        constants: Mapping[str, object] | None = None,
    ) -> None:
        self.fields = dict(fields)
        self.methods = methods
        self.constants = dict(constants or {})
        layout = [(name, kind.dtype) for name, kind in fields.items()]
        super().__init__(f"{methods.__name__}{self.fields}{self.constants}", layout)
        self.offsets: dict[str, int] = {n: f[1] for n, f in (self.dtype.fields or {}).items()}


class Value:
    """Base of the small immutable classes that kernels may construct and pass in registers.

    The annotated names are the fields. Methods and properties are compiled, and `__len__` with
    `__getitem__` makes a sequence.
    """


INT = Number(np.int64)
FLOAT = Number(np.float64)
BYTE = Number(np.uint8)
SLOT = Number(np.uint32)


@cache
def span_of(dtype: np.dtype[Any]) -> SpanOf:
    """The kind of an array of `dtype`."""
    if dtype.names:
        return SpanOf(Struct({name: span_of(dtype[name]).item for name in dtype.names}))
    return SpanOf(Number(dtype))
