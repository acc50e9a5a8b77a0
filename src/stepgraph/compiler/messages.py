"""Errors that show the user's own line."""

import linecache
import os
import re
from types import CodeType

from stepgraph.errors import ProgramError, ProgramOverflowError

SITE_LINES = 1 << 14
"""A site is a function's position in the schema times this, plus a line counted from its first."""

COUNTER_NAMES = "a counter is named by a text, an enum member or an int"


def at_line(code: CodeType, line: int | None, problem: str) -> str:
    line = line or code.co_firstlineno
    source = linecache.getline(code.co_filename, line).strip()
    place = f"{os.path.basename(code.co_filename)}, line {line}, in {code.co_name}"
    return f"{place}: {problem}" + (f"\n    {source}" if source else "")


def refusal_in(error: Exception) -> str | None:
    """Our own message, inside Numba's account of a failed compilation."""
    marked = re.search("⟦(.*?)⟧", str(error), re.DOTALL)
    return marked[1] if marked else None


def has_place(problem: str) -> bool:
    return re.match(r".*, line \d+, in ", problem) is not None


def placed(problem: str, program: str) -> str:
    """What no line of the user's caused came from a message that they returned."""
    return (
        problem if has_place(problem) else f"{program}, in what along or combine returns: {problem}"
    )


def _error_class(error: BaseException) -> type[ProgramError]:
    return ProgramOverflowError if isinstance(error, OverflowError) else ProgramError


def in_message(program: str, error: BaseException) -> ProgramError:
    return _error_class(error)(placed(str(error), program))


def failure(code: CodeType, line: int, error: BaseException, vertex: object) -> ProgramError:
    """What to raise when a program raised `error` while it ran."""
    explains_itself = isinstance(error, ArithmeticError | IndexError | TypeError | AttributeError)
    words = [str(error)] if explains_itself and str(error) else [type(error).__name__, str(error)]
    place = "" if vertex is None else f", at vertex {vertex!r}"
    return _error_class(error)(at_line(code, line, ": ".join(filter(None, words)) + place))
