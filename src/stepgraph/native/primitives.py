"""What kernels can do and Python cannot. `backend.intrinsics` has the machine code of each."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from stepgraph.native.kinds import Span

_P = ParamSpec("_P")
_R = TypeVar("_R")
_F = TypeVar("_F", bound=Callable[..., Any])


def primitive(signature: Callable[_P, _R]) -> Callable[_P, _R]:
    """Declare a function that exists only in compiled code."""

    @wraps(signature)
    def refuse(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        raise TypeError(f"{signature.__name__} runs only in compiled code")

    return refuse


def outlined(function: _F) -> _F:
    """Keep a function out of its callers: it is rarely run, or too large to compile twice."""
    vars(function)["outlined"] = True
    return function


@primitive
def prefetch(span: Span, index: int) -> None:
    """Start loading an item into the cache. Any index is safe."""


@primitive
def prefetch_far(span: Span, index: int) -> None:
    """The same, but only as far as the second cache, which lets many more loads be under way."""


@primitive
def prefetch_to_write(span: Span, index: int) -> None:
    """The same, for an item that another core may have read."""


@primitive
def choose(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """One of two values of one type, with no branch."""


@primitive
def fetch_add(span: Span, index: int, amount: int) -> Any:
    """Add to an item atomically, and return what it was."""


@primitive
def compare_swap(span: Span, index: int, expected: Any, value: Any) -> Any:
    """Atomically replace an item if it is `expected`, and say whether it was."""


@primitive
def load_acquire(span: Span, index: int) -> Any:
    """Read an item, and see all that its writer wrote before `store_release`."""


@primitive
def store_release(span: Span, index: int, value: Any) -> None:
    """Write an item, after all earlier writes."""


@primitive
def span_at(like: Any, address: int, length: int) -> Any:
    """The span at an address. `like` gives its items: a kind, a NumPy type or a span."""


@primitive
def address_of(span: Span) -> Any:
    """Where a span starts."""


@primitive
def item_size(span: Span) -> Any:
    """The bytes in one item."""


@primitive
def copy(source: Span, destination: Span) -> None:
    """Copy a span to the start of another, which it may overlap."""


@primitive
def trailing_zeros(word: Any) -> Any:
    """How many of a 64-bit word's lowest bits are 0."""


@primitive
def swap_bytes(word: Any) -> Any:
    """A 64-bit word with its bytes reversed."""


@primitive
def call_c(name: str, *words: int) -> Any:
    """Call a C function of the process that takes and returns machine words."""


@primitive
def call_python(hook: str, argument: int) -> None:
    """Call a function of `hooks`. If it raises, the kernel ends with that exception."""


@primitive
def hook_cell(name: str) -> Any:
    """A one-item span that `hooks` shares with all kernels."""


@primitive
def tick() -> None:
    """Let Ctrl-C in. Nearly free, so any loop that may run long calls it at each turn."""
