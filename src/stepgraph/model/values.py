"""The types and markers that appear in a program's declarations."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

MISSING: Any = ...
"""No default."""


@dataclass(frozen=True, eq=False)
class Id:
    """A vertex. Ids are ordered as the graph's own ids are, and have no arithmetic.

    A parameter of this type is given, and a result column written, as the graph's own id.
    """

    _number: float
    _shown: object = field(default=None)

    def __repr__(self) -> str:
        return "NO_ID" if self._shown is None else repr(self._shown)

    def __reduce__(self) -> Any:
        return "NO_ID" if self is NO_ID else (Id, (self._number, self._shown))

    def __hash__(self) -> int:
        return hash(self._number)

    def __bool__(self) -> bool:
        raise TypeError("an Id is neither true nor false; compare it with sg.NO_ID")

    def __eq__(self, other: object) -> bool:
        return other is not None and self._number == _number_of(other)

    def __lt__(self, other: "Id") -> bool:
        return self._number < _number_of(other)

    def __le__(self, other: "Id") -> bool:
        return self._number <= _number_of(other)

    def __gt__(self, other: "Id") -> bool:
        return self._number > _number_of(other)

    def __ge__(self, other: "Id") -> bool:
        return self._number >= _number_of(other)


NOT_AN_ID = "an Id can be compared only with another Id. Pass a given vertex as an sg.Id parameter"


def _number_of(other: object) -> float:
    if not isinstance(other, Id):
        raise TypeError(NOT_AN_ID)
    return other._number


NO_ID = Id(float("inf"))
"""No vertex. It is greater than every id, and is written as null."""

if TYPE_CHECKING:
    Weight: TypeAlias = Any
else:

    class Weight:
        """`int` on a graph whose weights are all integers, and otherwise `float`."""


@dataclass(frozen=True)
class Column:
    name: str | None
    default: object


def column(name: str | None = None, *, default: object = MISSING) -> Any:
    """Start a `State` field from a node column: the one of this name, or else of the field's.

    With a `default`, the column may be absent or have blanks.
    """
    return Column(name, default)


Sum: Any = "sum"
"""An aggregator that adds up what it is given, from 0."""

Min: Any = "min"
"""An aggregator that keeps the least value, from the greatest that its type holds."""

Max: Any = "max"
"""An aggregator that keeps the greatest value, from the least that its type holds."""


def most_common(messages: Iterable[Any], prefer: Any = None) -> Any:
    """The label with the most votes, among labels or among `(label, weight)` pairs.

    A tie goes to `prefer` if it is one of the tied, and otherwise to the smallest.
    """
    votes: dict[Any, float] = {}
    for message in messages:
        label, weight = message if isinstance(message, tuple) else (message, 1)
        votes[label] = votes.get(label, 0.0) + weight
    if not votes:
        raise ValueError("there are no votes to count")
    most = max(votes.values())
    tied = [label for label, count in votes.items() if count == most]
    return prefer if prefer is not None and prefer in tied else min(tied)
