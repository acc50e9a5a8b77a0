"""What passes between the driver and the shards."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import polars as pl

from stepgraph.compiler.codes import Labels, RunCodes
from stepgraph.compiler.declarations import annotations
from stepgraph.compiler.fields import Codes, Field, Text
from stepgraph.compiler.schema import Schema, Source
from stepgraph.errors import InputError, ProgramError
from stepgraph.graph.build import Profile
from stepgraph.model.files import Files
from stepgraph.model.program import BaseProgram
from stepgraph.model.values import MISSING, Min, Sum
from stepgraph.native import Span

Texts = Callable[[list[str], list[str]], list[pl.Series]]


def _has_text(field: Field) -> bool:
    return any(isinstance(part, Text) for part in field.parts())


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _texts_in(item)


def prepared(program: BaseProgram) -> BaseProgram:
    """A copy of a program, for one run, that has its side files and has been through `setup`."""
    if not isinstance(program, BaseProgram):
        given = f"{program.__name__}, a class" if isinstance(program, type) else repr(program)
        raise ProgramError(f"run takes an instance of sg.Program or sg.MapReduce, not {given}")
    program = copy.copy(program)
    for name, hint in annotations(type(program), type(program)).items():
        if hint is Files and not isinstance(getattr(program, name, None), Files | None):
            setattr(program, name, Files(getattr(program, name)))
    program.setup()
    return program


def packed(field: Field, value: Any, codes: Codes, what: str) -> Any:
    try:
        return field.pack(value, codes)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what}: {error}") from None


@dataclass
class Job:
    """A prepared program, read against a graph."""

    program: BaseProgram
    schema: Schema
    labels: Labels
    codes: RunCodes

    @cached_property
    def no_totals(self) -> tuple[Any, ...]:
        """What each aggregator is before anything is added to it."""
        totals = self.schema.totals.values()
        return tuple(0 if how == Sum else field.extreme(how == Min) for field, how in totals)

    @classmethod
    def of(cls, program: BaseProgram, profile: Profile, ids: Any, texts: Texts) -> "Job":
        """`texts(node_columns, edge_columns)` gives the labels in some of the graph's columns."""
        program = prepared(program)
        schema = Schema(program, profile)
        found: list[pl.Series] = []
        if any(isinstance(field, Text) for field in schema.fields):
            sources = schema.state.values(), schema.edge.values()
            given = [getattr(program, name) for name in schema.parameters]
            given += [source.default for group in sources for source in group]
            columns = [
                [s.column for s in group if s.column and _has_text(s.field)] for group in sources
            ]
            found = [pl.Series(list(_texts_in(given)), dtype=pl.String), *texts(*columns)]
        labels = Labels(schema.literals, found)
        return cls(program, schema, labels, RunCodes(labels, ids))

    def default(self, source: Source, what: str) -> Any:
        return (
            MISSING
            if source.default is MISSING
            else packed(source.field, source.default, self.codes, what)
        )


@dataclass
class Order:
    """Asks each shard to run from `superstep`, and no further than `last_superstep`."""

    superstep: int
    last_superstep: int
    totals: tuple[Any, ...]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Those that `master` has changed."""
    waking: bool = False
    reducing: bool = False
    hashing: bool = False


@dataclass
class Report:
    """What the shards did with an order."""

    superstep: int
    """The next to run. It stands still while an asynchronous round goes on."""
    tallies: Span
    counted: Span
    pending: int
    """Due vertices, and letters between shards."""
    state_hash: int = 0

    @staticmethod
    def joined(reports: "list[Report]") -> "Report":
        if len(reports) == 1:
            return reports[0]
        return Report(
            max(report.superstep for report in reports),
            np.concatenate([report.tallies for report in reports]),
            np.concatenate([report.counted for report in reports]),
            sum(report.pending for report in reports),
            sum(report.state_hash for report in reports) % 2**64,
        )


class Session(Protocol):
    """A job under way on some engine."""

    def advance(self, order: Order) -> Report: ...


class Resumable(Session, Protocol):
    """One whose state can be stored, as that of the compiled engines can."""

    def save(self, folder: str) -> list[int]:
        """Write each shard's snapshot into a folder, and return the shards' bounds."""

    def load(self, files: list[tuple[range, str]]) -> None:
        """Carry on from snapshots, each given with the vertices that it holds."""
