"""A user's program, from a file and `name=value` settings."""

import importlib.util
import inspect
import json
import os
import re
import sys
import traceback
import typing
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from typing import Any

import click
import numpy as np

from stepgraph.compiler.declarations import annotations, is_record
from stepgraph.compiler.messages import failure
from stepgraph.errors import InputError, ProgramError, StepgraphError
from stepgraph.model.files import Files
from stepgraph.model.program import BaseProgram
from stepgraph.model.values import Id

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _split(named: str) -> tuple[str, str | None]:
    match = re.fullmatch(r"(.+?)(?::(\w+))?", named)
    assert match
    return os.path.abspath(match[1]), match[2]


@contextmanager
def blaming(named: str) -> Iterator[None]:
    """Show an error in the user's plain Python, such as `master`, by its line."""
    try:
        yield
    except (StepgraphError, click.ClickException):
        raise
    except SyntaxError as error:
        place = f"{os.path.basename(error.filename or named)}, line {error.lineno}"
        raise ProgramError(f"{place}: {error.msg}\n    {(error.text or '').strip()}") from error
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        own = [each for each in frames if each[0].f_code.co_filename == _split(named)[0]]
        if not own:
            raise
        raise failure(own[-1][0].f_code, own[-1][1], error, None) from error


def load(named: str, settings: Sequence[str]) -> BaseProgram:
    cls = _choose(*_split(named))
    hints, parameters = annotations(cls, cls), {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise click.UsageError(f"-p takes NAME=VALUE, not {setting!r}")
        try:
            parameters[name] = _parse(hints.get(name, str), text)
        except (ValueError, KeyError, TypeError, OverflowError, OSError):
            kind = inspect.formatannotation(hints[name])
            raise InputError(f"-p {name}: {text!r} is not a value of type {kind}") from None
    return cls(**parameters)


def _choose(path: str, name: str | None) -> type[BaseProgram]:
    file = os.path.basename(path)
    # As `python FILE` would, let it import the modules beside it.
    sys.path.insert(0, os.path.dirname(path))
    spec = importlib.util.spec_from_file_location("stepgraph_program", path)
    if spec is None or not os.path.isfile(path):
        raise InputError(f"{file} is not a Python file that exists")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with open(path, "rb") as source:  # Not Python's own cache, which may miss a quick edit.
        exec(compile(source.read(), path, "exec", dont_inherit=True), vars(module))
    programs = {
        n: c for n, c in vars(module).items() if isinstance(c, type) and issubclass(c, BaseProgram)
    }
    own = [n for n, cls in programs.items() if cls.__module__ == spec.name]
    if name in programs or (name is None and len(own) == 1):
        return programs[name or own[0]]
    if not own:
        raise InputError(f"{file} defines no subclass of sg.Program or sg.MapReduce")
    raise InputError(f"choose a program, as in {file}:{own[0]}. It has: {', '.join(own)}")


def _parse(hint: Any, text: str) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if type(None) in arguments:
        return None if text in ("", "None") else _parse(arguments[arguments[0] is type(None)], text)
    if origin in (list, set, frozenset):
        return origin(_parse(arguments[0], item) for item in text.split(",") if item)
    if origin is tuple or is_record(hint):
        hints = arguments or annotations(hint, hint).values()
        values = [_parse(*each) for each in zip(hints, text.split(","), strict=True)]
        return tuple(values) if origin else hint(*values)
    if (origin or hint) is np.ndarray:
        return np.load(text) if text.endswith(".npy") else np.array(json.loads(f"[{text}]"))
    if hint in (str, Id, Files):
        return text
    if hint is bool:
        return _TRUTHS[text.lower()]
    if isinstance(hint, type) and issubclass(hint, Enum):
        return {member.name.lower(): member for member in hint}[text.lower()]
    return (
        hint(text)
        if isinstance(hint, type) and issubclass(hint, int | float | np.number)
        else json.loads(text)
    )
