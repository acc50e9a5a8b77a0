"""From a key to callable machine code: out of the cache if it is there, else newly compiled."""

import ctypes
import gc
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from stepgraph.native import cache as disk
from stepgraph.native import hooks, memory
from stepgraph.native.freezing import digest, source_digest

Entry = Callable[[Any], int]
"""Takes an array of words (result, exception, then the arguments) and returns a status."""

# The entry releases the GIL itself. Called like this, a hook's exception passes through ctypes.
_ENTRY = ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)
_COMPILER_BYTES = 512 << 20
_lock = threading.RLock()
_entries: dict[str, Entry] = {}
_spent = threading.local()
_listener: ContextVar[Callable[[bool], None]] = ContextVar("listener", default=lambda _: None)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire,
        after_in_parent=_lock.release,
        after_in_child=_lock._at_fork_reinit,  # type: ignore[attr-defined]
    )


def seconds_spent() -> float:
    """How long this thread has spent compiling and loading."""
    return getattr(_spent, "seconds", 0.0)


@contextmanager
def announcing(listener: Callable[[bool], None]) -> Iterator[None]:
    """Tell `listener` when compiling starts and ends."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def _no_collection() -> Iterator[None]:
    """Numba makes millions of objects, which the collector would walk again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@cache
def _toolchain() -> str:
    """All that shapes machine code, other than the function compiled."""
    numba = find_spec("numba")
    version = Path(numba.origin).with_name("_version.py") if numba and numba.origin else None
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), _features()
    versions = sys.version, np.__version__, llvm.llvm_version_info, version and version.read_bytes()
    return digest(versions, processor, settings, source_digest("native"))


def _features() -> str:
    return str(llvm.get_host_cpu_features().flatten())


@cache
def _engine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name, address in hooks.SYMBOLS.items():
        llvm.add_symbol(name, address)
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine()
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


def load(identity: str, build: Callable[[str], tuple[bytes, list[str]]]) -> Entry:
    """`build(symbol)` gives object code that defines the symbol, and the symbols that it needs."""
    started = time.perf_counter()
    with _lock:
        key = digest(identity, _toolchain())
        if key not in _entries:
            stored = disk.read(key) or _compile(key, build)
            header, _, code = stored.partition(b"\n")
            _entries[key] = _link(code, f"kernel_{key}", json.loads(header))
    _spent.seconds = seconds_spent() + time.perf_counter() - started
    return _entries[key]


def _compile(key: str, build: Callable[[str], tuple[bytes, list[str]]]) -> bytes:
    _listener.get()(True)
    with disk.turn(key), _no_collection():
        stored = disk.read(key)
        if stored is None:
            # LLVM ends the process if it runs out.
            memory.require(_COMPILER_BYTES // (4 if "numba" in sys.modules else 1))
            code, needs = build(f"kernel_{key}")
            stored = json.dumps(needs).encode() + b"\n" + code
            disk.write(key, stored)
    _listener.get()(False)
    return stored


def _link(code: bytes, symbol: str, needs: list[str]) -> Entry:
    engine = _engine()
    if not all(map(llvm.address_of_symbol, needs)):
        # The code allocates arrays or lists, or calls into Numba's own library.
        from stepgraph.native.backend.emit import start_runtime

        start_runtime()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return _ENTRY(engine.get_function_address(symbol))
