"""Where `--keep-iterations` puts the state after each superstep."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from stepgraph.errors import OutputError
from stepgraph.stores.atomic import atomic_folder, require_free
from stepgraph.stores.outputs import Output
from stepgraph.stores.places import child, exists, resolve


@contextmanager
def iteration_output(output: Output, number: int, resumable: bool) -> Iterator[Output]:
    """The one part of the folder `<output>_iterations/<number>`."""
    if output.is_table or output.location == "-":
        raise OutputError("--keep-iterations needs a file as the output")
    base = f"{os.fspath(output.location).rstrip('/')}_iterations"
    if number == 0 and exists(base):
        _remove_earlier(base, output.overwrite or resumable)
    with atomic_folder(child(base, str(number)), output.overwrite or resumable) as folder:
        yield output.part(folder, 0)


def _remove_earlier(base: str, overwrite: bool) -> None:
    """A longer run's last iterations would otherwise pass for this one's."""
    filesystem, path = resolve(base)
    names = [name.rstrip("/").rpartition("/")[2] for name in filesystem.ls(path, detail=False)]
    folders = [name for name in names if name.isdigit() and filesystem.isdir(f"{path}/{name}")]
    for name in folders:
        require_free(child(base, name), overwrite)
    for name in folders:
        filesystem.rm(f"{path}/{name}", recursive=True)
