"""Changes to Numba's IR that let ordinary Python compile, or refuse it in plain words."""

import inspect
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

from numba.core import ir
from numba.core.inline_closurecall import inline_closure_call
from numba.core.ir_utils import build_definitions, simplify_CFG

from stepgraph.native.backend.folding import Folder, assignments, temporary
from stepgraph.native.backend.types import Constant, Static, refusal


def _refuse(message: str, line: Any) -> Exception:
    error = refusal(message)
    error.loc = line.loc  # type: ignore[attr-defined]
    return error


def _operation(line: Any) -> str | None:
    return getattr(getattr(line, "value", None), "op", None)


def list_generators(function: Any) -> None:
    """Make each generator expression a list, since Numba cannot yield inside a closure."""
    while found := _generator_call(function):
        block, position, maker = found
        line = block.body[position]
        items = block.scope.redefine("$items", line.loc)
        before = {id(each) for each in assignments(function)}
        block.body.insert(position, ir.Assign(ir.Expr.build_list([], line.loc), items, line.loc))
        result, line.target = line.target, block.scope.redefine("$ended", line.loc)
        block.body.insert(position + 2, ir.Assign(items, result, line.loc))
        function._definitions = build_definitions(function.blocks)
        inline_closure_call(function, function.func_id.func.__globals__, block, position + 1, maker)
        for inner in function.blocks.values():
            inner.body = [each for each in inner.body if not isinstance(each, ir.Del)]
            for at, each in reversed(list(enumerate(inner.body))):
                if id(each) not in before and isinstance(getattr(each, "value", None), ir.Yield):
                    append = inner.scope.redefine("$append", each.loc)
                    each.value = ir.Expr.call(append, [each.value.value], (), each.loc)
                    inner.body.insert(
                        at, ir.Assign(ir.Expr.getattr(items, "append", each.loc), append, each.loc)
                    )
        function.blocks = simplify_CFG(function.blocks)
        function._definitions = build_definitions(function.blocks)


def _generator_call(function: Any) -> tuple[Any, int, Any] | None:
    makers = {
        line.target.name: line.value
        for line in assignments(function)
        if _operation(line) == "make_function" and line.value.code.co_flags & inspect.CO_GENERATOR
    }
    for block in function.blocks.values():
        for position, line in enumerate(block.body):
            if _operation(line) == "call" and line.value.func.name in makers:
                return block, position, makers[line.value.func.name]
    return None


def lift_lambdas(function: Any, present: Callable[[Any], Any]) -> None:
    """Make functions of the lambdas that are passed on, and drop those that were inlined."""
    used = {
        variable.name
        for block in function.blocks.values()
        for line in block.body
        for variable in (line.value.list_vars() if _operation(line) else ())
    }
    for line in assignments(function):
        if _operation(line) == "make_function":
            code = line.value.code
            if code.co_freevars and line.target.name in used:
                raise _refuse("a lambda that is passed on cannot use the variables around it", line)
            cells = tuple(CellType() for _ in code.co_freevars)
            lifted = FunctionType(code, function.func_id.func.__globals__, None, None, cells)
            line.value = ir.Global(code.co_name, present(lifted), line.loc)


def simplify_raises(function: Any) -> None:
    """Keep a `raise`'s class and fixed text. The message will show the whole line in any case."""
    folder = Folder(function, ())
    for block in function.blocks.values():
        raised = block.terminator
        if not isinstance(raised, ir.Raise) or raised.exception is None:
            continue
        made = folder.definition(raised.exception)
        called = getattr(made, "op", None) == "call"
        cls = folder.value(made.func if called else made)
        if not (isinstance(cls, type) and issubclass(cls, BaseException)):
            continue
        texts = [
            text for text in map(folder.value, made.args if called else ()) if isinstance(text, str)
        ]
        if cls.__module__ != "builtins":
            cls, texts = RuntimeError, [": ".join([cls.__name__, *texts])]
        wanted = {raised.exception.name}
        kept = []
        for line in reversed(block.body[:-1]):
            if isinstance(line, ir.Assign) and line.target.name in wanted and line.target.is_temp:
                wanted.update(variable.name for variable in line.list_vars())
            else:
                kept.append(line)
        block.body = [*kept[::-1], ir.StaticRaise(cls, tuple(texts[:1]), raised.loc)]


def drop_empty_literals(function: Any) -> None:
    """Pass `None` for the `[]` or `set()` in `v.field = []`, whose type nothing would show."""
    folder = Folder(function, ())
    for block in function.blocks.values():
        for line in list(block.body):
            stored = [line.value] if isinstance(line, ir.SetAttr) else []
            method = folder.definition(line.value.func) if _operation(line) == "call" else None
            if getattr(method, "attr", None) in ("broadcast", "send", "emit"):
                stored = [*line.value.args, *dict(line.value.kws).values()]
            for made in assignments(function) if stored else ():
                if made.target.is_temp and made.target in stored and _is_empty(folder, made):
                    made.value = ir.Const(None, made.loc)


def _is_empty(folder: Folder, line: Any) -> bool:
    if _operation(line) == "call" and not line.value.args:
        return any(folder.value(line.value.func) is each for each in (list, set))
    return _operation(line) == "build_list" and not line.value.items


def refuse_printing(function: Any) -> None:
    folder = Folder(function, ())
    for line in assignments(function):
        if _operation(line) == "call" and any(
            folder.value(line.value.func) is each for each in (print, breakpoint)
        ):
            raise _refuse("printing and breakpoints work only with engine='debug'", line)


def call_operators(function: Any, checked: Callable[[Any], Any]) -> None:
    """Turn each operator that has a `checked` form into a call of it."""
    folder = Folder(function, ())
    for block in function.blocks.values():
        for line in list(block.body):
            if _operation(line) in ("binop", "inplace_binop", "unary") and checked(line.value.fn):
                expression = line.value
                operands = (
                    [expression.value]
                    if expression.op == "unary"
                    else [expression.lhs, expression.rhs]
                )
                if expression.fn.__name__.startswith("is_") and any(
                    folder.value(each) is None for each in operands
                ):
                    continue
                callee = temporary(block, line, Constant(Static(checked(expression.fn))))
                line.value = ir.Expr.call(callee, operands, (), line.loc)
    function._definitions = build_definitions(function.blocks)
