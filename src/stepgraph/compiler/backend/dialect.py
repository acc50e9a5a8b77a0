"""The rules that a user's functions are compiled under."""

import os
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, Signature
from types import FunctionType
from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba import types
from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.imputils import lower_getattr
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, infer_getattr

from stepgraph.compiler.backend import rewriting
from stepgraph.compiler.backend.library import LIBRARY
from stepgraph.compiler.backend.operators import OPERATORS
from stepgraph.compiler.backend.values import Opaque, Word, conversion, enum_table
from stepgraph.compiler.codes import literal_code
from stepgraph.compiler.declarations import is_record
from stepgraph.compiler.fields import Choice, Scalar
from stepgraph.compiler.messages import SITE_LINES, at_line, has_place, refusal_in
from stepgraph.compiler.schema import Constructor, Literal, Schema
from stepgraph.native.backend import pipeline
from stepgraph.native.backend.folding import fold
from stepgraph.native.backend.intrinsics import emit_tick
from stepgraph.native.backend.types import Constant, Operation, Static, call, numba_type, refusal

_DEBUG = ". Compiled code is a subset of Python; engine='debug' runs all of it"


@dataclass(frozen=True, eq=False)
class Builtin:
    """A callee whose operation depends on the types of its arguments."""

    resolve: Callable[..., Operation]
    __name__ = "builtin"

    def __call__(self) -> None:
        raise TypeError("this runs only in compiled code")


call.register(Builtin, lambda callee, given, keywords: callee.resolve(*given, **keywords))
_BUILTINS = {original: Builtin(resolve) for original, resolve in (OPERATORS | LIBRARY).items()}


def _builtin(value: Any) -> Builtin | None:
    return _BUILTINS.get(value) if callable(value) else None


class _Lower(pipeline.Lower):
    """Marks each exception with the user's line, and lets Ctrl-C into loops."""

    def lower_block(self, block: Any) -> None:
        if block in self._endless_loops():
            emit_tick(self.context, self.builder)
        super().lower_block(block)

    def _endless_loops(self) -> list[Any]:
        """The first blocks of all loops but the innermost over data, which end soon enough."""
        if "_loops" not in vars(self):
            loops = compute_cfg_from_blocks(self.blocks).loops()
            self._loops = [
                self.blocks[header]
                for header, loop in loops.items()
                if len(loop.body & loops.keys()) > 1
                or all(
                    isinstance(self.typeof(step.value.name), types.RangeIteratorType)
                    for step in self.blocks[header].find_exprs("iternext")
                )
            ]
        return self._loops

    def lower_inst(self, line: Any) -> None:
        start, known = self.builder.block, len(self.function.blocks)
        if isinstance(line, ir.SetItem | ir.StaticSetItem):
            self._check_item(line)
        super().lower_inst(line)
        if isinstance(line, ir.Return):
            return
        site = self.metadata["dialect"].site(self.func_ir.func_id.func, line.loc.line)
        for block in (start, *self.function.blocks[known:]):
            if isinstance(block.terminator, llvm.Ret):
                status = block.instructions.pop().return_value
                block.terminator = None
                builder = llvm.IRBuilder(block)
                unmarked = builder.icmp_signed("==", status, status.type(1))
                builder.ret(builder.select(unmarked, status.type(site), status))

    def _check_item(self, line: Any) -> None:
        """Numba would cut a float, or a wide int, down to what an array or list holds."""
        held = getattr(self.typeof(line.target.name), "dtype", None)
        given = self.typeof(line.value.name)
        if isinstance(held, types.Integer) and isinstance(given, types.Number):
            check = conversion(Scalar(np.dtype(held.name)), given)
            check.emit(self.context, self.builder, self.loadvar(line.value.name))


class UserDialect(pipeline.Dialect):
    checked = True
    lower = _Lower
    refusal = staticmethod(refusal)

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self._schema = schema
        self._frozen = list(schema.functions.values())

    def _position(self, function: FunctionType) -> int:
        """A lambda shares the globals, and so the position, of the function that it is in."""
        return next(
            at for at, own in enumerate(self._frozen) if own.__globals__ is function.__globals__
        )

    def site(self, function: FunctionType, line: int | None) -> int:
        position = self._position(function)
        first = self._frozen[position].__code__.co_firstlineno
        return 2 + position * SITE_LINES + min(max((line or first) - first, 0), SITE_LINES - 1)

    def present(self, value: Any) -> Any:
        if builtin := _builtin(value):
            return Constant(Static(builtin))
        if isinstance(value, str) and value in self._schema.literals:
            return Constant(Word(value), literal_code(self._schema.literals.index(value)))
        if isinstance(value, Literal):
            return Constant(Opaque(value.field), value.stored)
        if isinstance(value, Constructor):
            return Constant(
                Static(Builtin(lambda *given, **named: self._construct(value, given, named)))
            )
        if isinstance(value, tuple | frozenset):
            return self._present_items(value)
        if isinstance(value, FunctionType) and not any(
            own.__globals__ is value.__globals__ for own in self._frozen
        ):
            return value
        return super().present(value)

    def _present_items(self, value: Any) -> Any:
        items = [
            self.present(item)
            for item in (sorted(value) if isinstance(value, frozenset) else value)
        ]
        kinds = [
            types.unliteral(cpu_target.typing_context.resolve_value_type(item)) for item in items
        ]
        if set(kinds) == {types.int64, types.float64} and not is_record(type(value)):
            items, kinds = list(map(float, items)), [types.float64] * len(items)
        cls = type(value) if is_record(type(value)) else None
        return _Items(types.BaseTuple.from_types(kinds, cls), items)

    def _construct(
        self, record: Constructor, given: tuple[Any, ...], named: dict[str, Any]
    ) -> Operation:
        fields, result = record.field.fields, numba_type(record.field)
        defaults = {name: self.present(value) for name, value in record.defaults.items()}
        positions = pipeline.bind(_signature(fields, defaults), record.field.name, given, named)
        kinds = [*given, *named.values()]
        typing = cpu_target.typing_context
        sources = {
            n: kinds[positions[n]] if n in positions else typing.resolve_value_type(defaults[n])
            for n in fields
        }
        conversions = {
            name: conversion(field, sources[name]).emit for name, field in fields.items()
        }

        def emit(context: Any, builder: Any, *values: Any) -> Any:
            members = []
            for name, convert in conversions.items():
                if name in positions:
                    value = values[positions[name]]
                else:
                    value = context.get_constant_generic(builder, sources[name], defaults[name])
                members.append(convert(context, builder, value))
            return context.make_tuple(builder, result, members)

        return Operation(result, emit)

    def callee(self, function: Any) -> Any:
        return _builtin(function) or self.function(function)

    def by_name(self, functions: dict[str, Any], explain: Callable[[str], str]) -> Builtin:
        """A callee whose first argument, a text written in the program, chooses the function."""

        def resolve(name: Any, *given: Any) -> Operation:
            if not isinstance(name, Word):
                raise refusal("the name must be written out, in quotes")
            if name.text not in functions:
                raise refusal(explain(name.text))
            result, emit = call(functions[name.text], given, {})
            return Operation(
                result, lambda context, builder, _, *rest: emit(context, builder, *rest)
            )

        return Builtin(resolve)

    def with_parameters(self, method: FunctionType, names: list[str]) -> Builtin:
        """A method that takes some named parameters, and passes them on as one tuple."""

        def resolve(this: Any, *given: Any, **named: Any) -> Operation:
            positions = pipeline.bind(_signature(names), method.__name__, given, named)
            order, kinds = [positions[name] for name in names], [*given, *named.values()]
            packed = types.Tuple([kinds[at] for at in order])
            result, emit = call(method, (this, packed), {})

            def gathered(context: Any, builder: Any, own: Any, *values: Any) -> Any:
                return emit(
                    context,
                    builder,
                    own,
                    context.make_tuple(builder, packed, [values[at] for at in order]),
                )

            return Operation(result, gathered)

        return Builtin(resolve)

    def prepare(self, function: Any) -> None:
        rewriting.list_generators(function)

    def rewrite(self, function: Any, argument_types: tuple[Any, ...]) -> None:
        rewriting.simplify_raises(function)
        rewriting.refuse_printing(function)
        rewriting.drop_empty_literals(function)
        rewriting.lift_lambdas(function, self.present)
        fold(function, argument_types, self.present)
        rewriting.call_operators(function, _builtin)

    def explain(self, error: Exception, function: FunctionType) -> Exception:
        if os.environ.get("STEPGRAPH_TRACEBACK"):
            traceback.print_exception(error)
        problem = refusal_in(error) or _reword(str(error))
        if not has_place(problem):
            place = getattr(error, "loc", None)
            inside = getattr(place, "filename", None) == function.__code__.co_filename
            lines = re.findall(
                rf"{re.escape(function.__code__.co_filename)}\"?,? (?:line |\()(\d+)", str(error)
            )
            line = int(lines[-1]) if lines else place.line if place and inside else None
            problem = at_line(function.__code__, line, problem)
        return refusal(problem)


def _signature(names: Any, defaults: Any = ()) -> Any:
    kind = Parameter.POSITIONAL_OR_KEYWORD
    return Signature(
        [Parameter(n, kind, default=None if n in defaults else Parameter.empty) for n in names]
    )


class _Items(Constant):
    """A constant tuple, which Numba lowers item by item."""

    def __iter__(self) -> Any:
        return iter(self.value)

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, position: int) -> Any:
        return self.value[position]


_NAME = r"'([^.']+)"
_REWORDINGS = {
    r"(?:Untyped global name '\.?|NameError: name '\.)(\w+)": r"'\1' cannot be used here" + _DEBUG,
    r"DictType\[undefined": "nothing shows what this dict will hold. Store an item first",
    r"NameError: (name '\w+' is not defined)": r"\1",
    r"Unknown attribute 'add' of type iter": "write a set comprehension as set([...])",
    rf"Unknown attribute {_NAME}' of type (\w+)": r"a value of type \2 has no '\1' here" + _DEBUG,
    rf"Cannot unify (\S+) and (\S+) for {_NAME}": r"'\3' is both \1 and \2, but needs one type",
    r"Can't unify return type": "it returns values of different types",
    rf"Cannot infer the type of variable {_NAME}": r"nothing shows what '\1' will hold",
    r">>> setitem\(readonly": "an array parameter is read-only",
    r">>> (\w+)(\(.*\))": r"\1\2 does not compile" + _DEBUG,
}


def _reword(text: str) -> str:
    """The gist of one of Numba's errors."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)
    for pattern, wording in _REWORDINGS.items():
        if found := re.search(pattern, text):
            return re.sub(r"Literal\[(\w+)\]\(.*?\)|(int|float)64", r"\1\2", found.expand(wording))
    lines = [
        line for line in text.splitlines() if line.strip() and not line.startswith("Failed in")
    ]
    return (lines[0][:200].rstrip(".") if lines else "this does not compile") + _DEBUG


@infer_getattr
class _EnumAttributes(AttributeTemplate):
    key = Opaque

    def resolve_value(self, member: Opaque) -> Any:
        whole = isinstance(member.field, Choice) and all(
            type(m.value) is int for m in member.field.members
        )
        return types.int64 if whole else None


@lower_getattr(Opaque, "value")
def _value(context: Any, builder: Any, member: Any, value: Any) -> Any:
    return enum_table(builder, [each.value for each in member.field.members], value)
