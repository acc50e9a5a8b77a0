"""Output that appears whole or not at all, whatever happens to the process that writes it."""

import errno
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from stepgraph.errors import OutputError, StepgraphError
from stepgraph.stores.files import LOCK, SUCCESS, entries, listed_in, reason
from stepgraph.stores.object_folders import put_in_place
from stepgraph.stores.places import (
    Location,
    beside,
    exists,
    is_folder,
    local_path,
    printable,
    resolve,
    scheme,
)

_JOB_OUTPUT = re.compile(r"part-.*|\..*\.crc|_SUCCESS|_logs|_temporary.*|_(common_)?metadata")


def _already_exists(location: Location) -> OutputError:
    return OutputError(f"{printable(location)} already exists: give --overwrite to replace it")


@contextmanager
def writing(location: Location) -> Iterator[None]:
    """Give the errors of file systems and their clients one form."""
    try:
        yield
    except (StepgraphError, MemoryError, BrokenPipeError):
        raise
    except FileExistsError:
        raise _already_exists(location) from None
    except Exception as error:
        raise OutputError(f"{printable(location)} cannot be written: {reason(error)}") from error


def require_free(location: Location, overwrite: bool, folder: bool | None = None) -> None:
    """Refuse to replace anything unasked, or a folder that holds more than a job's output."""
    with writing(location):
        if not is_folder(location):
            path = local_path(location)
            taken = exists(location) if path is None else os.path.isfile(path)
        elif folder is False:
            raise OutputError(f"{printable(location)} is a folder: name a file to write")
        else:
            filesystem, path = resolve(location)
            taken = bool(names := entries(filesystem, path))
            if overwrite:
                _require_job_output(filesystem, path, list(names), location)
    if taken and not overwrite:
        raise _already_exists(location)


def _require_job_output(filesystem: Any, path: str, names: list[str], location: Location) -> None:
    markers = [f"{path}/{marker}" for marker in (SUCCESS, LOCK) if marker in names]
    ours = {name for marker in markers for name in listed_in(filesystem, marker)}
    for name in names:
        if name not in ours and not _JOB_OUTPUT.fullmatch(name):
            raise OutputError(
                f"{printable(location)} holds {printable(name)}, which no job wrote, so it "
                "will not be replaced: choose another output"
            )


@contextmanager
def atomic_file(location: Location, overwrite: bool) -> Iterator[IO[bytes]]:
    """A stream whose bytes become the file only if the block ends well."""
    require_free(location, overwrite, folder=False)
    with writing(location):
        if (path := local_path(location)) is not None:
            yield from _local_file(path, overwrite)
        elif scheme(location) == "s3":
            yield from _upload(*resolve(location), overwrite)
        else:
            yield from _renamed_file(*resolve(location), overwrite)


def _local_file(path: str, overwrite: bool) -> Iterator[IO[bytes]]:
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
        with open(path, "wb") as stream:
            yield stream
        return
    path = os.path.realpath(path)
    if not os.path.exists(folder := os.path.dirname(path)):
        os.makedirs(folder, exist_ok=True)
    staging = beside(path)
    try:
        with open(staging, "xb") as stream:
            with suppress(FileNotFoundError):
                shutil.copymode(path, staging)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if overwrite or not _linked(staging, path):
            os.replace(staging, path)
    finally:
        with suppress(OSError):
            os.unlink(staging)


def _linked(staging: str, path: str) -> bool:
    """Unlike a rename, a link fails if another writer came first. Not every disk has links."""
    try:
        os.link(staging, path)
    except OSError:
        if os.path.lexists(path):
            raise FileExistsError(path) from None
        return False
    return True


def _upload(filesystem: Any, path: str, overwrite: bool) -> Iterator[IO[bytes]]:
    """An object appears only when its upload is committed."""
    stream = filesystem.open(path, "wb" if overwrite else "xb", autocommit=False)
    try:
        yield stream
        stream.close()
        stream.commit()
    except BaseException as error:
        with suppress(Exception):
            stream.discard()
        stream.closed = True
        if isinstance(error, OSError) and not overwrite and filesystem.exists(path):
            raise FileExistsError(path) from None
        raise


def _renamed_file(filesystem: Any, path: str, overwrite: bool) -> Iterator[IO[bytes]]:
    staging = beside(path)
    filesystem.makedirs(posixpath.dirname(path), exist_ok=True)
    try:
        with filesystem.open(staging, "wb") as stream:
            yield stream
        _rename(filesystem, staging, path, overwrite)
    finally:
        _remove(filesystem, staging)


def _rename(filesystem: Any, old: str, new: str, overwrite: bool = False) -> None:
    if "file" in filesystem.protocol:
        os.rename(old, new)  # fsspec's would move a folder into one that exists
    elif hasattr(filesystem, "client") and hasattr(filesystem.client, "rename"):  # HDFS
        filesystem.client.rename(old, new, overwrite)
    elif not overwrite and filesystem.exists(new):
        raise FileExistsError(new)
    else:
        filesystem.mv(old, new, recursive=True)


def _remove(filesystem: Any, path: str) -> None:
    with suppress(Exception):
        filesystem.rm(path, recursive=True)


@contextmanager
def atomic_folder(location: Location, overwrite: bool) -> Iterator[str]:
    """A location for any process to fill, which becomes the folder if the block ends well."""
    require_free(location, overwrite, folder=True)
    with writing(location):
        filesystem, path = resolve(location)
        if local_path(location) is not None:
            path, prefix = os.path.realpath(path), ""
        else:
            prefix = os.fspath(location).rstrip("/").removesuffix(path)
        staging = beside(path)
        if scheme(location) != "s3":
            filesystem.makedirs(staging)
    try:
        yield prefix + staging
        with writing(location):
            names = entries(filesystem, staging) if filesystem.exists(staging) else {}
            # The marker is empty, as Hadoop's is, unless it must vouch for other names.
            others = "".join(f"{name}\n" for name in names if not _JOB_OUTPUT.fullmatch(name))
            filesystem.pipe_file(f"{staging}/{SUCCESS}", others.encode())
            require_free(location, overwrite, folder=True)
            commit = put_in_place if scheme(location) == "s3" else _swap
            commit(filesystem, staging, path, overwrite)
    finally:
        _remove(filesystem, staging)


def _swap(filesystem: Any, staging: str, path: str, overwrite: bool) -> None:
    old = beside(path)
    try:
        with suppress(FileNotFoundError):
            if overwrite and filesystem.exists(path):
                _rename(filesystem, path, old)
            elif filesystem.isdir(path) and not entries(filesystem, path):
                filesystem.rmdir(path)
        _rename(filesystem, staging, path)
    except BaseException as error:
        # A third writer may have moved the winner's folder aside by now, so the error must tell.
        beaten = isinstance(error, FileExistsError) or getattr(error, "errno", 0) == errno.ENOTEMPTY
        if not beaten and not filesystem.exists(path):
            if filesystem.exists(old):
                _rename(filesystem, old, path)
            raise
        overtaken = beaten or not overwrite or filesystem.exists(old)
        _remove(filesystem, old)
        if isinstance(error, Exception) and overtaken:
            raise OSError("another run came first") if overwrite else FileExistsError() from None
        raise
    _remove(filesystem, old)
