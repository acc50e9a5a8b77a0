"""The pass that settles, before typing, all that is known at compile time.

Attributes of modules, namespaces and structs' constants become constants, so that Numba prunes
the branches that test them; functions and classes become callees of our own.
"""

from typing import Any

from numba import types
from numba.core import ir
from numba.core.ir_utils import build_definitions

from stepgraph.native.backend.types import (
    Constant,
    Reference,
    Static,
    ValueType,
    numba_type,
)

UNKNOWN = object()


def assignments(function: Any) -> list[Any]:
    return [line for block in function.blocks.values() for line in block.find_insts(ir.Assign)]


def temporary(block: Any, before: Any, value: Any) -> Any:
    """A new variable that holds `value` just before a statement."""
    variable = block.scope.redefine("$constant", before.loc)
    position = next(index for index, line in enumerate(block.body) if line is before)
    definition = ir.Global("constant", value, before.loc)
    block.body.insert(position, ir.Assign(definition, variable, before.loc))
    return variable


class Folder:
    """Follows chains of attributes back to globals, or to arguments of known types."""

    def __init__(self, function: Any, argument_types: tuple[Any, ...]) -> None:
        self.function, self.argument_types = function, argument_types
        self.definitions = build_definitions(function.blocks)

    def definition(self, node: Any) -> Any:
        while isinstance(node, ir.Var):
            found = self.definitions.get(node.name, ())
            node = found[0] if len(found) == 1 else None
        return node

    def _type(self, node: Any) -> Any:
        node = self.definition(node)
        if isinstance(node, ir.Arg) and self.argument_types:
            return self.argument_types[node.index]
        if isinstance(node, ir.Expr) and node.op == "getattr":
            owner = self._type(node.value)
            if isinstance(owner, ValueType):
                return owner.fields.get(node.attr)
            if isinstance(owner, Reference) and node.attr in owner.kind.fields:
                return numba_type(owner.kind.fields[node.attr])
        return None

    def value(self, node: Any) -> Any:
        """What a variable or an expression always is, or else `UNKNOWN`."""
        node = self.definition(node)
        if isinstance(node, ir.Const | ir.Global | ir.FreeVar):
            return node.value
        if isinstance(typed := self._type(node), Static):
            return typed.value
        if isinstance(node, ir.Expr) and node.op == "getattr":
            if isinstance(owner := self._type(node.value), Reference):
                return owner.kind.constants.get(node.attr, UNKNOWN)
            if isinstance(owner, ValueType):
                member = owner.member(node.attr)
                return member.__func__ if isinstance(member, staticmethod) else UNKNOWN
            known = self.value(node.value)
            if known is not UNKNOWN and not _has_run_time_methods(known):
                return getattr(known, node.attr, UNKNOWN)
        return UNKNOWN

    def name_attributes(self) -> None:
        """Turn `getattr(x, known)` into an attribute, and each `x.name = y` into a call."""
        for block in self.function.blocks.values():
            for line in list(block.body):
                if isinstance(line, ir.SetAttr):
                    name = temporary(block, line, Constant(types.literal(line.attr)))
                    callee = temporary(block, line, Constant(Static(setattr)))
                    call = ir.Expr.call(callee, [line.target, name, line.value], (), line.loc)
                    result = block.scope.redefine("$set", line.loc)
                    position = next(at for at, each in enumerate(block.body) if each is line)
                    block.body[position] = ir.Assign(call, result, line.loc)
                elif isinstance(line, ir.Assign) and getattr(line.value, "op", None) == "call":
                    arguments = line.value.args
                    if self.value(line.value.func) is getattr and len(arguments) == 2:
                        name = self.value(arguments[1])
                        if isinstance(name, str):
                            line.value = ir.Expr.getattr(arguments[0], name, line.loc)
        self.definitions = build_definitions(self.function.blocks)


def _has_run_time_methods(value: object) -> bool:
    return type(value).__module__ == "numpy" or isinstance(value, tuple | str | int | float)


def fold(function: Any, argument_types: tuple[Any, ...], present: Any) -> None:
    """Rewrite Numba's IR in place. `present(value)` is how a known value appears in it."""
    folder = Folder(function, argument_types)
    folder.name_attributes()
    known = [
        (line, folder.value(line.value))
        for line in assignments(function)
        if not isinstance(line.value, ir.Var | ir.Arg)
    ]
    for line, value in known:
        if value is UNKNOWN or isinstance(value, Constant):
            continue
        shown = present(value)
        if type(shown) in (bool, int, float, type(None)):
            line.value = ir.Const(shown, line.loc)
        elif shown is not value or isinstance(line.value, ir.Expr):
            # The dot marks it, in Numba's errors, as no name of the user's.
            line.value = ir.Global(f".{getattr(value, '__name__', 'constant')}", shown, line.loc)
    function._definitions = build_definitions(function.blocks)
