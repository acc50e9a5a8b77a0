"""A function frozen with all that it reads, and the digest of exactly that.

Only frozen functions are compiled, so nothing can reach machine code without reaching its key.
"""

import builtins
import dis
import hashlib
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache, lru_cache
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

_LIBRARIES = {"numpy", "numba", *sys.stdlib_module_names}
_GLOBAL, _EXTENDED = dis.opmap["LOAD_GLOBAL"], dis.opmap["EXTENDED_ARG"]
_DEPTH = 6
_PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic)


class _Reading(NamedTuple):
    """What a code object says, its nested functions included."""

    digest: str
    globals: tuple[str, ...]
    names: frozenset[str]
    texts: frozenset[str]


def _flatten(constants: Any) -> Iterator[Any]:
    for constant in constants:
        if isinstance(constant, tuple | frozenset):
            yield from _flatten(constant)
        else:
            yield constant


@lru_cache(maxsize=4096)
def _read(code: CodeType) -> _Reading:
    loaded, high = set(), 0
    for operation, argument in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        if operation == _GLOBAL:
            loaded.add(code.co_names[(high | argument) >> 1])
        high = (high | argument) << 8 if operation == _EXTENDED else 0
    names = set(code.co_names)
    texts = {text for text in _flatten(code.co_consts) if isinstance(text, str)}
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = _read(constant)
            loaded.update(inner.globals)
            names |= inner.names
            texts |= inner.texts
            constants.append(f"{inner.digest}+{constant.co_firstlineno - code.co_firstlineno}")
        elif isinstance(constant, frozenset):
            constants.append(repr(sorted(map(repr, constant))))
        else:
            constants.append(repr(constant))
    shape = code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_linetable
    variables = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    content = digest(code.co_code, code.co_exceptiontable, constants, shape, variables)
    return _Reading(content, tuple(sorted(loaded)), frozenset(names), frozenset(texts))


def texts_of(function: FunctionType) -> frozenset[str]:
    return _read(function.__code__).texts


def code_digest(function: FunctionType) -> str:
    return _read(function.__code__).digest


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


@cache
def source_digest(*packages: str) -> str:
    """The digest of every source file in some of stepgraph's own packages."""
    root = Path(__file__).parents[1]
    files = sorted(file for package in packages for file in (root / package).rglob("*.py"))
    return hashlib.blake2b(b"\0".join(file.read_bytes() for file in files)).hexdigest()


def _from_library(value: object) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    package = sys.modules.get(str(name).partition(".")[0])
    if package is None or package.__name__ not in _LIBRARIES:
        return False
    # A user's `statistics.py` is not the standard library's.
    return package.__name__ in ("numpy", "numba") or str(
        getattr(package, "__file__", None) or sys.base_prefix
    ).startswith(sys.base_prefix)


class Namespace(SimpleNamespace):
    """The attributes of a module, class or object that frozen code may read."""


class Freezer:
    """Freezes functions, and keeps account of what they are made of."""

    def __init__(self) -> None:
        self.functions: dict[FunctionType, FunctionType] = {}
        """Each function met, in order, and its frozen copy."""
        self.names: set[str] = set()
        """Every attribute and global that their code mentions."""
        self.texts: set[str] = set()
        self._parts: list[object] = []
        self._open: dict[int, Namespace] = {}
        self._within: list[_Reading] = []

    @property
    def digest(self) -> str:
        return digest(self._parts)

    def note(self, *parts: object) -> None:
        """Add to the digest."""
        self._parts.append(parts)

    def freeze(self, value: Any) -> Any:
        """A copy of `value` that later changes to the original cannot reach."""
        value = (
            getattr(value, "py_func", value) if type(value).__name__ == "CPUDispatcher" else value
        )
        if isinstance(value, _PLAIN) and not isinstance(value, Enum):
            self.note(type(value).__name__, value)
            if isinstance(value, str):
                self.texts.add(value)
            return value
        if isinstance(value, np.ndarray):
            self.note(value.dtype, value.shape, hashlib.blake2b(value.tobytes()).digest())
            return value.copy()
        if isinstance(value, tuple | list | set | frozenset):
            ordered = value if isinstance(value, tuple | list) else sorted(value, key=repr)
            self.note("items", len(value))
            return tuple(map(self.freeze, ordered))
        if isinstance(value, np.ufunc | np.dtype | range):
            self.note(value)
            return value
        raised = isinstance(value, type) and issubclass(value, BaseException)
        if raised or (hasattr(value, "__name__") and _from_library(value)):
            self.note(
                getattr(value, "__module__", ""), getattr(value, "__qualname__", value.__name__)
            )
            return value
        if isinstance(value, FunctionType):
            return self._function(value)
        return self._namespace(value)

    def _function(self, function: FunctionType) -> FunctionType:
        if hasattr(function, "__wrapped__") and function.__module__.startswith("stepgraph."):
            self.note("primitive", function.__name__)
            return function
        if function in self.functions:
            self.note("again", list(self.functions).index(function))
            return self.functions[function]
        reading = _read(function.__code__)
        self.note(reading.digest, sorted(vars(function)))
        self.names |= reading.names
        self.texts |= reading.texts
        cells = tuple(CellType() for _ in function.__closure__ or ())
        scope = {"__name__": function.__module__}
        frozen = FunctionType(function.__code__, scope, function.__name__, None, cells)
        vars(frozen).update(vars(function))
        self.functions[function] = frozen
        self._within.append(reading)
        for name in reading.globals:
            if name in function.__globals__ or hasattr(builtins, name):
                self.note(name)
                found = function.__globals__.get(name, getattr(builtins, name, None))
                scope[name] = self.freeze(found)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.freeze(original.cell_contents)
        frozen.__defaults__ = self.freeze(function.__defaults__)
        keywords = function.__kwdefaults__ or {}
        frozen.__kwdefaults__ = {name: self.freeze(value) for name, value in keywords.items()}
        self._within.pop()
        return frozen

    def _namespace(self, value: object) -> Namespace:
        if id(value) in self._open:
            return self._open[id(value)]
        self.note("namespace", type(value).__name__)
        frozen = self._open[id(value)] = Namespace(_original=type(value).__name__)
        for name in sorted(self._within[-1].names if self._within else self.names):
            if not name.startswith("__") and len(self._open) < _DEPTH and hasattr(value, name):
                self.note(name)
                setattr(frozen, name, self.freeze(getattr(value, name)))
        del self._open[id(value)]
        return frozen
