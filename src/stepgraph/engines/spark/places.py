"""Locations that the driver and the executors must both reach."""

import os
from typing import Any

from stepgraph.errors import OutputError
from stepgraph.stores.files import entries
from stepgraph.stores.places import local_path, printable, resolve


def absolute(location: Any) -> Any:
    """An executor has a working folder of its own."""
    if not isinstance(location, str | os.PathLike) or location == "-":
        return location
    path = local_path(location)
    return location if path is None else os.path.abspath(path)


def require_written(folder: str, count: int) -> None:
    """Check that the driver sees each task's file, and remove what killed tasks had begun."""
    filesystem, path = resolve(folder)
    names = list(entries(filesystem, path))
    unfinished = [name for name in names if name.startswith(".")]
    for name in unfinished:
        filesystem.rm_file(f"{path}/{name}")
    if len(names) - len(unfinished) < count:
        raise OutputError(
            f"the executors wrote to {printable(folder)} on their own machines. "
            "Give a place that all of them share, such as hdfs:// or s3://"
        )
