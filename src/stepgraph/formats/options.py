"""What a user can say about how an input is to be read."""

from dataclasses import dataclass, replace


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
    one_of_two: bool = False
    """Whether a table is read apart from its fellow, which may be the one with the weights."""

    def for_one_table(self) -> "ReadOptions":
        return replace(self, one_of_two=True)
