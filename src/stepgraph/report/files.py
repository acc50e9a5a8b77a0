"""The files that pictures and pages go to."""

import os
from collections.abc import Iterable, Mapping
from itertools import permutations
from pathlib import PurePosixPath
from typing import Any

from stepgraph.errors import OutputError
from stepgraph.report.extra import require_drawing
from stepgraph.stores import tables
from stepgraph.stores.atomic import atomic_file
from stepgraph.stores.inputs import is_location
from stepgraph.stores.outputs import Output
from stepgraph.stores.places import Location, local_path, printable, resolve, scheme

_FORMATS = {"plot": ("png", "svg", "pdf"), "report": ("html", "htm")}


def format_of(location: Location) -> str:
    return os.fspath(location).rpartition(".")[2].lower()


def check(kind: str, output: Output, inputs: Iterable[Any]) -> None:
    """Refuse a `plot` or a `report` that could not be written, or must not be."""
    location = output.location
    if not is_location(location) or output.is_table or format_of(location) not in _FORMATS[kind]:
        endings = " or ".join(f".{format}" for format in _FORMATS[kind])
        raise OutputError(f"a {kind} goes to a file whose name ends in {endings}")
    if kind == "plot":
        require_drawing()
    output.check(inputs, folder=False)


def require_apart(locations: Mapping[str, Any]) -> None:
    """Refuse a plot or a report that is another output, or lies inside one."""
    paths = {
        name: _canonical(location)
        for name, location in locations.items()
        if is_location(location) and not tables.is_table(location)
    }
    for (name, path), (other, other_path) in permutations(paths.items(), 2):
        if name in _FORMATS and path.is_relative_to(other_path):
            raise OutputError(
                f"--{name} and --{other} would both write {printable(locations[other])}: "
                "give each a place of its own"
            )


def _canonical(location: Location) -> PurePosixPath:
    if (path := local_path(location)) is not None:
        return PurePosixPath(os.path.realpath(path))
    return PurePosixPath(f"{scheme(location)}:/{resolve(location)[1]}")


def save(content: bytes, output: Output) -> None:
    with atomic_file(output.location, output.overwrite) as stream:
        stream.write(content)
