"""Wrapping a compiled function in its entry point, and assembling it to object code."""

import warnings
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaWarning
from numba.core.registry import cpu_target

from stepgraph.errors import ProgramError
from stepgraph.native.backend import intrinsics
from stepgraph.native.backend.pipeline import Library
from stepgraph.native.backend.types import POINTER, WORD, Operation, Static, call, load, numba_type
from stepgraph.native.kinds import Kind, Struct

_STATUS = ir.IntType(32)


def start_runtime() -> None:
    """Make Numba's allocator and helper functions known to the linker."""
    with global_compiler_lock:
        cpu_target.typing_context.refresh()
        cpu_target.target_context.refresh()


def emit(
    symbol: str, function: Any, known: Sequence[Any], kinds: Sequence[Kind]
) -> tuple[bytes, list[str]]:
    """Object code for `function(*known, *arguments)`, and the outside symbols that it needs."""
    start_runtime()
    with global_compiler_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore", NumbaWarning)
        argument_types = (*map(Static, known), *map(numba_type, kinds))
        operation = call(function, argument_types, {})
        codegen = cpu_target.target_context.codegen()
        library = Library(codegen, symbol)
        with cpu_target.target_context.push_code_library(library):
            library.add_ir_module(_entry(symbol, operation, len(known), kinds))
        library.finalize()
        module = library._final_module
        _optimise(module, symbol, codegen)
        if any(each.name.startswith("numba.dynamic") for each in module.global_variables):
            raise ProgramError(
                "compiled code cannot read a global array of over 1 MB, or a C function pointer. "
                "Make the array a parameter of the program"
            )
        outside = [
            each for each in (*module.functions, *module.global_variables) if each.is_declaration
        ]
        needs = [each.name for each in outside if not each.name.startswith("llvm.")]
        return codegen._tm.emit_object(module), needs


def _entry(symbol: str, operation: Operation, known: int, kinds: Sequence[Kind]) -> Any:
    """The words are Numba's result and exception slots, then the arguments as they are stored."""
    context = cpu_target.target_context
    module = context.create_module(symbol)
    body = ir.Function(module, context.call_conv.get_function_type(types.int64, ()), "body")
    builder = ir.IRBuilder(body.append_basic_block())
    place = builder.gep(builder.bitcast(body.args[0], POINTER), [WORD(16)])
    values = [context.get_dummy_value()] * known
    for kind in kinds:
        if isinstance(kind, Struct):
            values.append(builder.load(builder.bitcast(place, POINTER.as_pointer())))
        else:
            values.append(load(context, builder, kind, place))
        place = builder.gep(place, [WORD(8 if isinstance(kind, Struct) else kind.dtype.itemsize)])
    result = operation.emit(context, builder, *values)
    if operation.result == types.none:
        context.call_conv.return_value(builder, WORD(0))
    else:
        context.call_conv.return_value(
            builder, context.cast(builder, result, operation.result, types.int64)
        )

    entry = ir.Function(module, ir.FunctionType(_STATUS, [WORD.as_pointer()]), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    exception = builder.bitcast(builder.gep(entry.args[0], [WORD(1)]), body.args[1].type)
    thread = intrinsics.call_external(builder, "PyEval_SaveThread", POINTER)
    status = builder.call(body, [entry.args[0], exception])
    intrinsics.call_external(builder, "PyEval_RestoreThread", ir.VoidType(), thread)
    builder.ret(status)
    return module


def _optimise(module: Any, symbol: str, codegen: Any) -> None:
    for each in (*module.functions, *module.global_variables):
        if not each.is_declaration and each.name != symbol:
            each.linkage = llvm.Linkage.internal
    # The first round inlines and drops needless reference counts; the second can then vectorise.
    for level, vectorise in ((1, False), (3, True)):
        tuning = llvm.create_pipeline_tuning_options(speed_level=level)
        # Most loops are over a few edges, and unrolling adds branches that cannot be predicted.
        tuning.loop_vectorization, tuning.loop_unrolling = vectorise, False
        builder = llvm.create_pass_builder(codegen._tm, tuning)
        manager = builder.getModulePassManager()
        manager.add_refprune_pass()
        manager.run(module, builder)
