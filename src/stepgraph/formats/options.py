"""What a user can say about how an input is to be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left as None is worked out from the input. A column is a name or a position."""

    format: str | None = None
    from_column: str | None = None
    to_column: str | None = None
    id_column: str | None = None
    weight_column: str | None = None
    header: bool | None = None
    null: str | None = None
    """A placeholder, such as `-1`, that stands for no vertex."""
    reverse: bool = False
    undirected: bool = False
