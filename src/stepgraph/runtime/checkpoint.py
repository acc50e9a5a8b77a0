"""Saving a run as it goes, and carrying on from where it was saved.

A checkpoint is a folder `stepgraph-STAGE-NUMBER` that appears atomically. It holds `run.json`,
`history.npz`, and a `shard-N.npz` for each shard. Nothing in it is a pickle.
"""

import io
import json
import re
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from functools import cached_property
from itertools import pairwise
from typing import Any, cast

import numpy as np

from stepgraph.errors import InputError, ProgramError, StepgraphError
from stepgraph.graph.shard import Shard
from stepgraph.model.files import Files
from stepgraph.native import Span
from stepgraph.native.freezing import code_digest, digest
from stepgraph.runtime.driver import Driver
from stepgraph.runtime.job import Job, Resumable
from stepgraph.runtime.snapshot import Snapshot
from stepgraph.stores.atomic import atomic_folder, writing
from stepgraph.stores.places import Location, child, printable, resolve

VERSION = 1
_OURS = re.compile(r"\.?stepgraph-(\d+)-(\d+)(\.[0-9a-f]+\.tmp)?")
_OUR_FILES = re.compile(r"run\.json|history\.npz|shard-\d+\.npz|_SUCCESS")
_RUN_PER_SAVE = 25
"""A run goes on for this many times as long as its last save took, so saves cost 4% of it."""
_BYTES_A_SECOND = 200e6


def _write_arrays(location: str, arrays: dict[str, Span]) -> None:
    filesystem, path = resolve(location)
    with writing(location), filesystem.open(path, "wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _read_arrays(location: str) -> dict[str, Span]:
    filesystem, path = resolve(location)
    with np.load(io.BytesIO(filesystem.cat_file(path)), allow_pickle=False) as stored:
        return dict(stored)


def _shard_file(folder: str, index: int) -> str:
    return child(folder, f"shard-{index:05d}.npz")


def write_snapshot(job: Job, snapshot: Snapshot, folder: str, index: int) -> None:
    _write_arrays(_shard_file(folder, index), snapshot.to_arrays(job))


def read_snapshots(job: Job, shard: Shard, files: list[tuple[range, str]]) -> list[Snapshot]:
    """Those that hold any of a shard's vertices."""
    wanted = [
        file
        for held, file in files
        if held.start < shard.first + shard.size and shard.first < held.stop
    ]
    with _reading(files[0][1].rpartition("/")[0]):
        return [Snapshot.from_arrays(job, _read_arrays(file)) for file in wanted or [files[0][1]]]


@contextmanager
def _reading(folder: str) -> Iterator[None]:
    try:
        yield
    except StepgraphError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"the checkpoint {printable(folder)} is damaged ({error}). Remove it to start again"
        ) from error


def _found(location: Location) -> list[tuple[int, int, bool, str]]:
    """The stage, number, wholeness and name of each checkpoint in a folder."""
    filesystem, path = resolve(location)
    with writing(location):
        names = filesystem.ls(path, detail=False) if filesystem.exists(path) else []
    matches = filter(None, (_OURS.fullmatch(name.rstrip("/").rpartition("/")[2]) for name in names))
    return sorted(
        (int(m[1]), int(m[2]), not m[3] and filesystem.exists(f"{path}/{m[0]}/_SUCCESS"), m[0])
        for m in matches
    )


def _remove(location: Location, name: str) -> None:
    filesystem, path = resolve(child(location, name))
    with suppress(OSError):
        files = [
            file
            for file in filesystem.ls(path, detail=False)
            if _OUR_FILES.fullmatch(file.rpartition("/")[2])
        ]
        # The marker goes first, so that a checkpoint that is half removed is not taken for whole.
        for file in sorted(files, key=lambda file: not file.endswith("_SUCCESS")):
            filesystem.rm_file(file)
        if filesystem.exists(path) and not filesystem.ls(path):
            filesystem.rmdir(path)


def clear(location: Location, stages: int) -> None:
    """Remove the checkpoints of a job that has ended."""
    for stage, _, _, name in _found(location):
        if stage < stages:
            _remove(location, name)


class Checkpoints:
    """Those of one run, which is one `stage` of a job that may have several."""

    def __init__(
        self, location: Location, stage: int, driver: Driver, graph: Callable[[], int], size: int
    ) -> None:
        self._location, self._stage, self._driver, self._graph = location, stage, driver, graph
        self._session = cast(Resumable, driver.session)
        program = driver.job.program
        self._first = {name: _encode(value, strict=False) for name, value in vars(program).items()}
        self._number = 0
        self._due = _RUN_PER_SAVE * (0.004 + size / _BYTES_A_SECOND) + time.monotonic()

    @cached_property
    def _identity(self) -> dict[str, str]:
        schema, cls = self._driver.job.schema, type(self._driver.job.program)
        plain = [code_digest(getattr(cls, m)) for m in ("master", "until") if schema.defines(m)]
        defaults = [
            _encode(s.default, strict=False)
            for s in (*schema.state.values(), *schema.edge.values())
        ]
        fixed = {
            n: _encode(getattr(cls, n), strict=False)
            for n in schema.parameters
            if n not in self._first
        }
        return {
            "graph": str(self._graph()),
            "program": digest(schema.digest, plain, defaults),
            "set of parameters": digest(sorted((fixed | self._first).items())),
        }

    def resume(self) -> None:
        """Load the latest checkpoint, if there is one."""
        own = [each for each in _found(self._location) if each[0] == self._stage and each[2]]
        if not own:
            return
        _, self._number, _, name = own[-1]
        folder = child(self._location, name)
        with _reading(folder):
            self._load(folder)

    def _load(self, folder: str) -> None:
        driver, (filesystem, path) = self._driver, resolve(child(folder, "run.json"))
        stored = json.loads(filesystem.cat_file(path))
        if stored.get("version", VERSION) != VERSION:
            raise InputError(f"{printable(folder)} is from a newer stepgraph. Upgrade to resume it")
        if stored.pop("checksum", None) != digest(json.dumps(stored)):
            raise ValueError("run.json has changed")
        for what, mine in self._identity.items():
            if stored["identity"][what] != mine:
                raise InputError(
                    f"the checkpoint {printable(folder)} is from another {what}. "
                    "Choose another --checkpoint folder, or remove this one"
                )
        classes = {
            cls.__name__: cls
            for field in driver.job.schema.fields
            if (cls := getattr(field, "cls", None))
        }
        for name, value in stored["attributes"].items():
            current = type(getattr(driver.job.program, name, None))
            setattr(driver.job.program, name, _decode(value, {current.__name__: current} | classes))
        driver.superstep, driver.waking = stored["superstep"], stored["waking"]
        driver.totals, driver.states = _decode(stored["totals"], {}), dict(stored["states"])
        history = _read_arrays(child(folder, "history.npz"))
        driver.history.tallies, driver.history.counted = [history["tallies"]], [history["counted"]]
        driver.history.computed = int(history["tallies"]["active"].sum())
        driver.history.clock = [(int(steps), took) for steps, took in history["clock"].tolist()]
        ranges = enumerate(pairwise(stored["bounds"]))
        self._session.load([(range(*ends), _shard_file(folder, index)) for index, ends in ranges])

    def __call__(self, driver: Driver) -> None:
        """Save if it is time to, or if the run was capped and so may be taken further."""
        if driver.stopped == "capped" or (driver.stopped is None and time.monotonic() > self._due):
            started = time.monotonic()
            self._save(driver)
            self._due = time.monotonic() + _RUN_PER_SAVE * (time.monotonic() - started)

    def _save(self, driver: Driver) -> None:
        attributes = vars(driver.job.program).items()
        changed = {
            n: _encode(v)
            for n, v in attributes
            if _encode(v, strict=False) != self._first.get(n, ...)
        }
        stored: dict[str, Any] = {
            "version": VERSION,
            "identity": self._identity,
            "superstep": driver.superstep,
            "waking": driver.waking,
            "totals": _encode(driver.totals),
            "states": list(driver.states.items()),
            "attributes": changed,
        }
        history = driver.history
        arrays = {
            "tallies": np.concatenate(history.tallies),
            "counted": np.concatenate(history.counted),
        }
        self._number += 1
        name = f"stepgraph-{self._stage}-{self._number:06d}"
        with atomic_folder(child(self._location, name), overwrite=True) as folder:
            stored["bounds"] = self._session.save(folder)
            stored["checksum"] = digest(json.dumps(stored))
            _write_arrays(child(folder, "history.npz"), arrays | {"clock": np.array(history.clock)})
            filesystem, path = resolve(child(folder, "run.json"))
            with writing(self._location):
                filesystem.pipe_file(path, json.dumps(stored).encode())
        for stage, _, _, other in _found(self._location):
            if stage == self._stage and other != name:
                _remove(self._location, other)


def _encode(value: Any, strict: bool = True) -> Any:
    """Plain data as JSON that keeps its types. Anything else is refused, or else just named."""
    name = type(value).__name__
    if isinstance(value, Enum):
        return [name, value.name]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return ["array", [value.dtype.str, value.shape, value.tobytes().hex()]]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, dict | list | tuple | set | frozenset):
        items = value.items() if isinstance(value, dict) else value
        encoded = [_encode(item, strict) for item in items]
        unordered = isinstance(value, set | frozenset)
        return [
            "dict" if isinstance(value, dict) else name,
            sorted(encoded, key=repr) if unordered else encoded,
        ]
    if strict:
        raise ProgramError(f"a checkpoint cannot hold the {name} that master keeps in self")
    return repr(value) if isinstance(value, Files) else name


def _decode(stored: Any, classes: dict[str, Any]) -> Any:
    if not isinstance(stored, list):
        return stored
    name, content = stored
    if name == "array":
        return np.frombuffer(bytearray.fromhex(content[2]), content[0]).reshape(content[1])[()]
    if isinstance(content, str):
        return classes[name][content]
    items = [_decode(item, classes) for item in content]
    plain = {cls.__name__: cls for cls in (dict, list, tuple, set, frozenset)}
    return plain[name](items) if name in plain else classes[name](*items)
