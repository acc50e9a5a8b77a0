"""The files that a location stands for: itself, a glob's matches, or a folder's parts."""

import glob
import io
import os
import posixpath
import re
import secrets
import sys
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from stepgraph.errors import InputError, StepgraphError
from stepgraph.formats.compression import decompressed
from stepgraph.stores.places import Location, child, local_path, printable, resolve

SUCCESS = "_SUCCESS"
TEMPORARY = "_temporary"
LOCK = "_temporary.lock"


@dataclass(frozen=True)
class File:
    location: str = field(repr=False)
    size: int
    content: bytes | None = field(default=None, repr=False)
    """What came through a pipe, which cannot be opened twice."""

    @property
    def name(self) -> str:
        return printable(self.location)

    @contextmanager
    def open_raw(self) -> Iterator[IO[bytes]]:
        with reading(self.location), closing(self._raw()) as raw:
            yield raw

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.open_raw() as raw:
            yield decompressed(raw, self.name)

    def is_compressed(self) -> bool:
        with self.open_raw() as raw:
            return decompressed(raw, self.name) is not raw

    def is_empty(self) -> bool:
        """A compressed file that holds nothing still has a few bytes."""
        if not 0 < self.size < 512:
            return not self.size
        with self.open() as stream:
            return not stream.read(1)

    def _raw(self) -> IO[bytes]:
        if self.content is not None:
            return io.BytesIO(self.content)
        if (path := local_path(self.location)) is not None:
            return open(path, "rb")
        filesystem, path = resolve(self.location)
        return io.BufferedReader(_Ranges(filesystem, path, self.size), 1 << 20)


class _Ranges(io.RawIOBase):
    """A remote file that fetches exactly the bytes that are asked for."""

    def __init__(self, filesystem: Any, path: str, size: int) -> None:
        self._filesystem, self._path, self._size = filesystem, path, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(min(len(buffer), self._size - self._position), 0)
        if count:
            end = self._position + count
            data = self._filesystem.cat_file(self._path, start=self._position, end=end)
            if len(data) != count:
                raise OSError("it changed while it was being read")
            buffer[:count] = data
        self._position += count
        return count


def reason(error: BaseException) -> str:
    """Why a library failed, in one line that holds no credentials."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    line = re.sub(r"\S+://\S+", lambda url: printable(url[0]), text.splitlines()[0])
    return printable(line)[:300]


@contextmanager
def reading(location: Location) -> Iterator[None]:
    """Each codec, parser and storage client has errors of its own: give them all one form."""
    from polars.exceptions import PanicException

    try:
        yield
    except (StepgraphError, MemoryError):
        raise
    except FileNotFoundError:
        raise InputError(f"{printable(location)} does not exist") from None
    except (Exception, PanicException) as error:
        raise InputError(f"{printable(location)} cannot be read: {reason(error)}") from error


def find_files(location: Location) -> list[File]:
    """The files to read, in the order of their names."""
    location = os.fspath(location)
    with reading(location):
        if location == "-":
            return [_piped(location, sys.stdin.buffer)]
        path = local_path(location)
        if path is not None and os.path.isfile(path):  # with no need to load fsspec
            return [File(location, os.path.getsize(path))]
        if path is not None and os.path.exists(path) and not os.path.isdir(path):
            with open(path, "rb") as pipe:
                return [_piped(location, pipe)]
        return _expand(location)


def graphalytics_files(location: Location) -> tuple[str, str, str] | None:
    """`NAME.e`, `NAME.v` and `NAME.properties`, if the location is one of the first two."""
    parts = re.fullmatch(r"(.*)\.[ev](\.(?:gz|bz2|xz|zst|zip))?", os.fspath(location))
    if parts is None:
        return None
    stem, compression = parts[1], parts[2] or ""
    return f"{stem}.e{compression}", f"{stem}.v{compression}", f"{stem}.properties"


def _piped(location: str, pipe: IO[bytes]) -> File:
    content = io.BytesIO()
    while data := pipe.read(1 << 20):
        content.write(data)
    return File(location, content.tell(), content.getvalue())


def _expand(location: str) -> list[File]:
    filesystem, path = resolve(location)
    if not glob.has_magic(path) or filesystem.exists(path):
        return _file_or_folder(filesystem, location, path)
    prefix = location[: -len(path)] if local_path(location) is None else ""
    spelt = set(path.split("/"))
    matches = [
        match
        for match in sorted(filesystem.glob(path))
        if all(name in spelt or _is_data(name) for name in match.split("/"))
    ]
    if not matches:
        raise InputError(f"no file matches {printable(location)}")
    for folder in {posixpath.dirname(match) for match in matches if "/part-" in match}:
        _require_finished(entries(filesystem, folder), prefix + folder)
    folders = {posixpath.dirname(match) for match in matches}
    return [
        file
        for match in matches
        if match.rstrip("/") not in folders  # `**` matches a folder as well as its files.
        for file in _file_or_folder(filesystem, prefix + match, match)
    ]


def _file_or_folder(filesystem: Any, location: str, path: str) -> list[File]:
    found = filesystem.info(path)
    if found["type"] != "directory":
        if found["size"] is None:  # A web server need not say.
            with filesystem.open(path, "rb") as stream:
                return [_piped(location, stream)]
        return [File(location, found["size"])]
    names = entries(filesystem, path)
    if LOCK in names and SUCCESS not in names and (kept := LockNote.read(filesystem, path).kept):
        return _file_or_folder(filesystem, location.rstrip("/").removesuffix(path) + kept, kept)
    _require_finished(names, location)
    files = []
    for name in sorted(filter(_is_data, names)):
        entry = filesystem.info(f"{path}/{name}") if names[name].get("islink") else names[name]
        if entry["type"] == "directory":
            advice = f"name the files with a pattern such as {printable(child(location, '*/*'))}"
            raise InputError(f"{printable(location)} holds folders: {advice}")
        files.append(File(child(location, name), entry["size"]))
    if not files:
        raise InputError(f"{printable(location)} has no files to read")
    return files


def _require_finished(names: Collection[str], location: str) -> None:
    if SUCCESS not in names and any(name.startswith(TEMPORARY) for name in names):
        raise InputError(f"{printable(location)} is unfinished: its job failed or is still running")


def listed_in(filesystem: Any, marker: str) -> list[str]:
    """The lines of a marker, which another writer may just have removed."""
    try:
        return str(filesystem.cat_file(marker), errors="replace").splitlines()
    except FileNotFoundError:
        return []


class LockNote(NamedTuple):
    """What the lock of an S3 folder says: a line each, and then a line a name."""

    kept: str | None
    """Where the whole of the old output is, while the folder is not whole."""
    staging: str | None
    names: list[str]
    """What the folder may hold. Empty until a writer begins to change it."""

    @classmethod
    def read(cls, filesystem: Any, folder: str) -> "LockNote":
        lines = listed_in(filesystem, f"{folder}/{LOCK}")
        kept, staging = (
            posixpath.join(posixpath.dirname(folder), name)
            if re.fullmatch(r"\.[\w.-]+\.tmp", name)
            else None
            for name in [*lines, "", ""][:2]
        )
        return cls(kept, staging, lines[3:])

    def encoded(self) -> bytes:
        """With a nonce, so that each writing has an ETag of its own."""
        folders = (posixpath.basename(path or "") for path in (self.kept, self.staging))
        return "\n".join([*folders, secrets.token_hex(8), *self.names]).encode()


def entries(filesystem: Any, path: str) -> dict[str, dict[str, Any]]:
    """What is in a folder, by name."""
    listed = {entry["name"].rstrip("/"): entry for entry in filesystem.ls(path, detail=True)}
    return {posixpath.basename(name): entry for name, entry in listed.items() if name != path}


def _is_data(name: str) -> bool:
    return not name.startswith(("_", ".")) and not name.endswith((".crc", "_$folder$"))
