"""A struct that Python fills in and kernels work on."""

from functools import cache
from typing import Any

import numpy as np

from stepgraph.native.kinds import Fixed, Kind, Span, SpanOf, Struct


def address(array: Span) -> int:
    """Where an array starts, given that a kernel may treat it as a span."""
    if array.ndim != 1 or not array.flags.c_contiguous:
        raise TypeError("a kernel takes only contiguous one-dimensional arrays")
    return array.ctypes.data


@cache
def _bare_fields(struct: Struct) -> dict[str, Kind]:
    return {name: k.kind if isinstance(k, Fixed) else k for name, k in struct.fields.items()}


class Frame:
    """Fields are attributes. An array put in a span field is kept alive, and read back as it is."""

    def __init__(self, kind: Struct, memory: Span | None = None) -> None:
        memory = np.zeros(1, kind.dtype) if memory is None else memory
        vars(self).update(kind=kind, memory=memory, _fields=_bare_fields(kind), _arrays={})

    def __getattr__(self, name: str) -> Any:
        if name in self._arrays:
            return self._arrays[name]
        if name not in self._fields:
            if name not in self.kind.constants:
                raise AttributeError(name)
            return self.kind.constants[name]
        kind = self._fields[name]
        if isinstance(kind, Struct):
            return vars(self).setdefault(name, Frame(kind, self.memory[name]))
        if isinstance(kind, SpanOf):
            return np.empty(0, kind.item.dtype)
        return self.memory[name].item()

    def __setattr__(self, name: str, value: Any) -> None:
        kind = self._fields[name]
        if isinstance(kind, SpanOf):
            if value.dtype != kind.item.dtype:
                raise TypeError(f"{name} holds {kind.item}, not {value.dtype}")
            self._arrays[name] = value
            value = address(value), len(value)
        self.memory[name] = value
