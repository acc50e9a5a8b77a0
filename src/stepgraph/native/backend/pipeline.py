"""Compiling one Python function, for one list of argument types, to unoptimised LLVM IR.

Numba would optimise and assemble every function on its own. Here that is left to `emit`, which
does it once for a whole kernel.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from types import FunctionType
from typing import Any

from numba import types
from numba.core import cgutils, compiler, lowering, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import NumbaError
from numba.core.imputils import impl_ret_borrowed
from numba.core.interpreter import Interpreter
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering
from numba.core.untyped_passes import InlineClosureLikes

from stepgraph.native.backend.access import set_attribute
from stepgraph.native.backend.folding import fold
from stepgraph.native.backend.types import (
    Callee,
    Constant,
    Operation,
    Static,
    ValueType,
    call,
    refusal,
)
from stepgraph.native.kinds import Value

INTRINSICS: dict[Any, Callable[..., Operation]] = {setattr: set_attribute}
"""For each primitive, what gives its operation from the types of its arguments."""


def intrinsic(declared: Any) -> Callable[[Callable[..., Operation]], Callable[..., Operation]]:
    def register(resolve: Callable[..., Operation]) -> Callable[..., Operation]:
        INTRINSICS[declared] = resolve
        return resolve

    return register


class Lower(lowering.Lower):
    def lower_call(self, result_type: Any, expression: Any) -> Any:
        callee = self.typeof(expression.func.name)
        if not isinstance(callee, Callee):
            return super().lower_call(result_type, expression)
        arguments = [(self.typeof(each.name), self.loadvar(each.name)) for each in expression.args]
        if expression.vararg:
            name = expression.vararg.name
            values = cgutils.unpack_tuple(self.builder, self.loadvar(name))
            arguments += zip(self.typeof(name), values, strict=True)
        keywords = {name: self.typeof(each.name) for name, each in expression.kws}
        operation = callee.operation(tuple(each for each, _ in arguments), keywords)
        values = [value for _, value in arguments]
        values += [self.loadvar(each.name) for _, each in expression.kws]
        own = self.loadvar(expression.func.name)
        result = operation.emit(self.context, self.builder, own, *values)
        result = self.context.get_dummy_value() if result is None else result
        return self.context.cast(self.builder, result, operation.result, result_type)


class Dialect:
    """The rules that a function is compiled under. These are the engine's: nothing is checked.

    A dialect's `lower` may return a status of 2 or more in place of Numba's 1, to say where an
    exception arose; the caller then gets a `FaultError` with that status less 2.
    """

    checked = False
    lower: type = Lower

    def __init__(self) -> None:
        self._functions: dict[FunctionType, Function] = {}

    def function(self, function: FunctionType) -> "Function":
        if function not in self._functions:
            self._functions[function] = Function(function, self)
        return self._functions[function]

    def present(self, value: Any) -> Any:
        """How a value that is known at compile time appears in Numba's IR."""
        if isinstance(value, FunctionType) and value not in INTRINSICS:
            return Constant(Static(self.function(value)))
        if value is setattr:
            return Constant(Static(value))
        module = value.__module__ if isinstance(value, type) else type(value).__module__
        ours = isinstance(value, FunctionType) or module.startswith("stepgraph")
        if ours and not (isinstance(value, type) and issubclass(value, BaseException)):
            return Constant(Static(value))
        return value

    def prepare(self, function: Any) -> None:
        """Change the IR before nested functions are inlined."""

    def rewrite(self, function: Any, argument_types: tuple[Any, ...]) -> None:
        """Change the IR before it is typed."""
        fold(function, argument_types, self.present)

    def explain(self, error: Exception, function: FunctionType) -> Exception:
        return error


TRUSTED = Dialect()


class Function:
    """A Python function under a dialect."""

    def __init__(self, function: FunctionType, dialect: Dialect) -> None:
        self.function, self.dialect = function, dialect
        self.__name__ = function.__name__
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *_: Any) -> Any:
        raise TypeError(f"{self.__name__} runs only in compiled code")

    def compiled(self, argument_types: tuple[Any, ...]) -> Any:
        """Numba's result for these argument types. A failure is remembered too."""
        if argument_types not in self._compiled:
            self._compiled[argument_types] = refusal(
                f"{self.__name__} calls itself, which compiled code cannot do; use a loop"
            )
            try:
                self._compiled[argument_types] = _compile(self, argument_types)
            except Exception as error:
                self._compiled[argument_types] = self.dialect.explain(error, self.function)
            except BaseException:
                del self._compiled[argument_types]
                raise
        if isinstance(found := self._compiled[argument_types], Exception):
            raise type(found)(vars(found)["msg"]) if isinstance(found, NumbaError) else found
        return found


def bind(
    parameters: inspect.Signature, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    """For each parameter given, its position among the arguments followed by the keywords."""
    named = {keyword: len(arguments) + index for index, keyword in enumerate(keywords)}
    try:
        return dict(parameters.bind(*range(len(arguments)), **named).arguments)
    except TypeError as error:
        raise refusal(f"{name}(): {error}") from None


def _general(given: Any) -> Any:
    """Compile once for all the literals of a type."""
    return given if getattr(given, "keep_literal", False) else types.unliteral(given)


@call.register
def _(callee: Function, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Operation:
    parameters = inspect.signature(callee.function, follow_wrapped=False)
    positions = bind(parameters, callee.__name__, arguments, keywords)
    given = [*arguments, *keywords.values()]
    wanted = []
    for name, parameter in parameters.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            wanted.append(types.Tuple([_general(given[at]) for at in positions.get(name, ())]))
        elif name in positions:
            wanted.append(_general(given[positions[name]]))
        else:
            default = callee.dialect.present(parameter.default)
            wanted.append(_general(cpu_target.typing_context.resolve_value_type(default)))
    compiled = callee.compiled(tuple(wanted))

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        def passed(position: int, as_type: Any) -> Any:
            return context.cast(builder, values[position], given[position], as_type)

        ordered = []
        for (name, parameter), as_type in zip(parameters.parameters.items(), wanted, strict=True):
            if parameter.kind is parameter.VAR_POSITIONAL:
                items = list(map(passed, positions.get(name, ()), as_type))
                ordered.append(context.make_tuple(builder, as_type, items))
            elif name in positions:
                ordered.append(passed(positions[name], as_type))
            else:
                default = callee.dialect.present(parameter.default)
                ordered.append(context.get_constant_generic(builder, as_type, default))
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, compiled.signature, ordered)

    return Operation(compiled.signature.return_type, emit)


@call.register(FunctionType)
@call.register(type(setattr))
def _(callee: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Operation:
    if callee in INTRINSICS:
        return INTRINSICS[callee](*arguments, **keywords)
    return call(TRUSTED.function(callee), arguments, keywords)


@call.register
def _(cls: type, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Operation:
    assert issubclass(cls, Value), cls
    names = [name for base in cls.__mro__[::-1] for name in inspect.get_annotations(base)]
    made = ValueType(cls, dict(zip(names, map(_general, arguments), strict=True)))

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        members = zip(values, arguments, made.fields.values(), strict=True)
        value = cgutils.make_anonymous_struct(builder, [context.cast(builder, *m) for m in members])
        return impl_ret_borrowed(context, builder, made, value)

    return Operation(made, emit)


def numba_call(function: Any, *arguments: Any, **keywords: Any) -> Operation:
    """Numba's own implementation of a function or an operator."""
    typing = cpu_target.typing_context
    callee = typing.resolve_value_type(function)
    called = typing.resolve_function_type(callee, arguments, keywords)
    if called is None:
        raise refusal(f"{function.__name__} does not take {', '.join(map(str, arguments))}")

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        given = zip(values, (*arguments, *keywords.values()), called.args, strict=True)
        cast = [context.cast(builder, *each) for each in given]
        return context.get_function(callee, called)(builder, cast)

    return Operation(called.return_type, emit)


class Library(JITCodeLibrary):
    """Linked IR that is neither optimised nor assembled."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@register_pass(mutates_CFG=False, analysis_only=False)
class _Prepare(FunctionPass):
    _name = "stepgraph_prepare"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.dialect.prepare(state.func_ir)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class _Rewrite(_Prepare):
    _name = "stepgraph_rewrite"

    def run_pass(self, state: Any) -> bool:
        state.dialect.rewrite(state.func_ir, tuple(state.args))
        return True


class _Interpreter(Interpreter):
    def _var_used_in_binop(self, *_: Any) -> bool:
        """Saying so stops Numba from dropping a temporary that `:=` still needs."""
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Translate(_Prepare):
    _name = "stepgraph_translate"

    def run_pass(self, state: Any) -> bool:
        state.func_ir = _Interpreter(state.func_id).interpret(state.bc)
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "stepgraph_lowering"

    def run_pass(self, state: Any) -> Any:
        state.metadata["dialect"] = state.dialect
        return super().run_pass(state)

    @property
    def lowering_class(self) -> Any:
        return lambda *arguments, metadata: metadata["dialect"].lower(*arguments, metadata=metadata)


# Each pass walks the whole function again, and that is most of the time that compiling takes.
_NEEDLESS = (
    typed_passes.AnnotateTypes,
    typed_passes.DumpParforDiagnostics,
    typed_passes.NopythonRewrites,
)
_NEEDLESS_IN_KERNELS = (
    untyped_passes.WithLifting,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NoPythonSupportedFeatureValidation,
)


@cache
def _compiler(dialect: Dialect) -> type:
    class Compiler(compiler.CompilerBase):
        def define_pipelines(self) -> list[Any]:
            self.state.dialect = dialect
            manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
            swaps: dict[type, Sequence[type]] = dict.fromkeys(_NEEDLESS, ())
            swaps |= {
                InlineClosureLikes: [_Prepare, InlineClosureLikes, _Rewrite],
                NativeLowering: [_Lowering],
            }
            if dialect.checked:
                swaps[untyped_passes.TranslateByteCode] = [_Translate]
            else:
                swaps |= dict.fromkeys(_NEEDLESS_IN_KERNELS, ())
            manager.passes = [
                (new, purpose) for old, purpose in manager.passes for new in swaps.get(old, [old])
            ]
            manager.finalize()
            return [manager]

    return Compiler


def _compile(function: Function, argument_types: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.nrt = flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.boundscheck = function.dialect.checked
    flags.error_model = "python" if function.dialect.checked else "numpy"
    target = cpu_target.target_context
    library = Library(target.codegen(), function.__name__)
    compiled = compiler.compile_extra(
        cpu_target.typing_context,
        target,
        function.function,
        argument_types,
        None,
        flags,
        {},
        library,
        _compiler(function.dialect),
    )
    inlining = "noinline" if getattr(function.function, "outlined", False) else "alwaysinline"
    library.get_function(compiled.fndesc.mangled_name).add_function_attribute(inlining)
    return compiled
