"""What the engine's kernels can do with values of a program's types (see `backend.values`)."""

from typing import Any

from stepgraph.native.primitives import primitive


@primitive
def convert(field: Any, value: Any) -> Any:
    """A user's value as a field's type. It is refused, or raises, where it does not fit."""


@primitive
def from_word(field: Any, word: int) -> Any:
    """The id, label or enum member that is stored as a number."""


@primitive
def to_word(value: Any) -> Any:
    """The number that orders a value, or the first field of a record."""


@primitive
def counter_key(schema: Any, counter: Any, of_number: Any) -> Any:
    """The index of a label or of an enum member's name; for an integer, `of_number(counter)`."""


@primitive
def mixed(state: int, value: Any) -> Any:
    """A hash with one more value in it."""


@primitive
def checked_add(left: Any, right: Any) -> Any:
    """`+` as it is in a user's code."""


@primitive
def less(left: Any, right: Any) -> Any:
    """`<` as it is in a user's code."""


@primitive
def equal(left: Any, right: Any) -> Any:
    """`==` as it is in a user's code."""
