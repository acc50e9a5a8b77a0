"""HBase and Accumulo tables as sources of graphs and destinations of results."""

import importlib
from typing import TYPE_CHECKING, TypeGuard

from stepgraph.stores.tables.layout import Cell, Layout, Location, Table, Vertex

__all__ = [
    "Cell",
    "Layout",
    "Location",
    "Table",
    "Vertex",
    "check_output",
    "is_table",
    "open_writer",
    "partly_written",
    "plan",
    "read",
    "write_graph",
    "write_table",
]


def is_table(location: object) -> TypeGuard[Location]:
    """Whether a location names a table rather than files."""
    if isinstance(location, str):
        return location.startswith(("hbase://", "accumulo://"))
    return isinstance(location, Table)


if TYPE_CHECKING:
    from stepgraph.stores.tables.reading import plan, read
    from stepgraph.stores.tables.writing import (
        check_output,
        open_writer,
        partly_written,
        write_graph,
        write_table,
    )
else:

    def __getattr__(name):
        """What needs JPype is imported on first use."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "reading" if name in ("plan", "read") else "writing"
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)
