"""What a picture shows, as plain data that is small whatever the size of the graph."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from stepgraph.native import Span


@dataclass
class Chart:
    title: str
    note: str
    """A line under the title, which says what is shown and what is left out."""


Picture = Sequence[Chart]
"""Charts side by side."""
Pictures = Iterable[Picture]


@dataclass
class Bars(Chart):
    bars: list[tuple[Any, float]]
    """Names and values, from the top down."""


@dataclass
class Histogram(Chart):
    measure: str
    counted: str
    bounds: Span
    counts: Span
    logarithmic: bool


@dataclass
class Lines(Chart):
    measure: str
    positions: Span
    lines: Mapping[str, Span]


class Counters(Lines):
    """Lines that each need a name beside them."""


class Task(NamedTuple):
    id: Any
    start: float
    duration: float
    slack: float | None
    """None if it does not lead to the end."""


@dataclass
class Gantt(Chart):
    tasks: list[Task]
    links: list[tuple[Any, Any]]
    names: Mapping[Any, str]
    """What to call a task that has more than its id."""


@dataclass
class NumberTriangle(Chart):
    rows: list[list[float]]
    path: list[tuple[int, int]]
    """Rows, and places in them."""


@dataclass
class SlackTriangle(Chart):
    rows: int
    slack: Span
    """A raster, with NaN outside the triangle."""
    path: list[tuple[int, int]]


class Route(NamedTuple):
    source: Any
    target: Any
    weight: float | None
    points: list[tuple[int, float]]
    """Its height in each layer that it crosses, both ends included."""


@dataclass
class Network(Chart):
    places: dict[Any, tuple[int, float]]
    """Each vertex's layer and height."""
    weights: Mapping[Any, float]
    routes: list[Route]
    path: list[Any]
    names: Mapping[Any, str]
