"""The keywords that every job takes. Each is also an option of the command line."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict

Location: TypeAlias = str | os.PathLike[str]
Engine: TypeAlias = Literal["local", "spark", "debug"]


@dataclass(frozen=True)
class Progress:
    """How far a job has come."""

    phase: Literal["reading", "building", "compiling", "running", "writing"]
    done: int = 0
    """Bytes read, or vertices that have computed."""
    total: int = 0
    """What `done` will come to, if that is known."""
    superstep: int | None = None
    active: int = 0
    counters: Mapping[str, int] = field(default_factory=dict)


class InputOptions(TypedDict, total=False):
    format: str | None
    from_column: str | None
    to_column: str | None
    id_column: str | None
    weight_column: str | None
    header: bool | None
    null: str | None
    reverse: bool
    undirected: bool


class EngineOptions(TypedDict, total=False):
    engine: Engine | None
    master: str | None
    """Spark's master URL, if there is no session yet."""
    threads: int | None
    shards: int | None
    progress: Callable[[Progress], object] | None


class OutputOptions(TypedDict, total=False):
    output_format: str | None
    overwrite: bool
    drop_labels: bool
    parts: int | None
    """Write a folder of this many `part-*` files, as Hadoop does."""


class ReadKeywords(InputOptions, EngineOptions, total=False):
    pass


class ConvertOptions(InputOptions, OutputOptions, total=False):
    progress: Callable[[Progress], object] | None


class Options(ReadKeywords, OutputOptions, total=False):
    nodes: Any
    max_supersteps: int | None
    checkpoint: Location | None
    keep_iterations: bool
    output: Any
    report: Location | None
    plot: Location | None
