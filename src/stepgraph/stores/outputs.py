"""Where a result goes: a file, a folder of parts, or a table."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from stepgraph.errors import OutputError
from stepgraph.graph.build import build
from stepgraph.graph.columns import Columns
from stepgraph.stores import tables, writing
from stepgraph.stores.inputs import is_mapped
from stepgraph.stores.places import child, printable


def require_unlabelled(labels: frozenset[str], drop_labels: bool, place: Any) -> None:
    """Refuse to put labelled data in a place that anyone can read."""
    if labels and not drop_labels:
        raise OutputError(
            f"the input has visibility labels, which {place} cannot hold. "
            "Write to a table, or give --drop-labels"
        )


@dataclass(frozen=True)
class Output:
    location: Any
    format: str | None = None
    overwrite: bool = False
    labels: frozenset[str] = frozenset()
    drop_labels: bool = False
    parts: int | None = None
    is_part: bool = False
    """Whether it is a file of a folder that is being filled, to which an engine may add more."""

    @property
    def is_table(self) -> bool:
        return tables.is_table(self.location)

    @property
    def is_mapped(self) -> bool:
        return is_mapped(self.location, self.format)

    def check(self, inputs: Iterable[Any] = (), folder: bool | None = None) -> None:
        """Refuse, before any work, what could not be written or must not be."""
        if self.is_table:
            sources = filter(tables.is_table, inputs)
            tables.check_output(self.location, self.labels, self.drop_labels, inputs=sources)
            return
        require_unlabelled(
            self.labels,
            self.drop_labels,
            "standard output" if self.location == "-" else printable(self.location),
        )
        files = [given for given in inputs if not tables.is_table(given)]
        writing.check_output(
            self.location,
            overwrite=self.overwrite,
            inputs=files,
            format=None if self.is_mapped else self.format,
            folder=folder,
        )

    def _refuse_file_options(self, nodes: Any = None) -> None:
        given = {"--parts": self.parts, "--output-format": self.format, "a node file": nodes}
        if misplaced := [name for name, value in given.items() if value is not None]:
            raise OutputError(f"{misplaced[0]} does not go with a table as the output")

    def check_for_table(self, inputs: Iterable[Any], folder: bool | None) -> None:
        if self.is_table:
            self._refuse_file_options()
        else:
            if self.is_mapped:
                raise OutputError("a .sg file holds a graph, not a result: choose csv or parquet")
            writing.table_writer(writing.format_for(self.location, self.format))
            if self.parts and self.location == "-":
                raise OutputError("standard output cannot be in parts")
        self.check(inputs, True if self.parts else folder)

    def write(self, table: pl.DataFrame) -> None:
        if self.is_table:
            tables.write_table(
                table, self.location, labels=self.labels, drop_labels=self.drop_labels
            )
        elif self.parts is None:
            self.check()
            writing.write_table(table, self.location, format=self.format, overwrite=self.overwrite)
        else:
            self.check()
            with writing.atomic_folder(self.location, self.overwrite) as folder:
                for index in range(self.parts):
                    start, stop = (len(table) * at // self.parts for at in (index, index + 1))
                    self.part(folder, index).write(table[start:stop])

    @property
    def holds_only_rows(self) -> bool:
        """Whether a graph written here would be one table of edges."""
        return (
            not self.is_table
            and not self.is_mapped
            and writing.format_for(self.location, self.format).graph_writer is None
        )

    def check_for_graph(self, inputs: Iterable[Any], nodes: Any) -> None:
        if self.is_table:
            self._refuse_file_options(nodes)
            tables.check_output(self.location, graph=True, inputs=filter(tables.is_table, inputs))
            return
        files = [given for given in inputs if isinstance(given, str | os.PathLike)]
        self.check(files, folder=False)
        if nodes is not None:
            replace(self, location=nodes, format=None).check([*files, self.location])

    def write_graph(self, columns: Columns, nodes: Any) -> list[str]:
        """Returns the columns that the format has no place for."""
        if self.is_table:
            tables.write_graph(columns, self.location, drop_labels=self.drop_labels)
            return []
        replace(self, labels=columns.labels).check()
        if self.is_mapped:
            from stepgraph.stores import mapped

            mapped.write(*build(columns), self.location, self.overwrite)
            return []
        return writing.write_graph(
            columns, self.location, format=self.format, overwrite=self.overwrite, nodes=nodes
        )

    def part(self, folder: str, index: int) -> "Output":
        """One file of a folder, with the suffixes that this output's name has."""
        suffix = re.search(
            r"(\.[a-z][a-z0-9]*)?(\.(gz|bz2|xz|zst))?$", os.fspath(self.location), re.I
        )
        name = f"part-{index:05d}{suffix[0] if suffix else ''}"
        return replace(self, location=child(folder, name), parts=None, overwrite=True, is_part=True)
