"""Side files: a file, folder or archive that `setup` reads for every worker."""

import os
import shutil
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from pathlib import Path

from stepgraph.errors import InputError
from stepgraph.native.memory import require

_ARCHIVES = (".zip", ".jar", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_MOST_NESTING = 8


class Files:
    """The type of a parameter that is given as a path or URL, and read in `setup`.

    It is itself a local path, so `open(self.rates)` works wherever it lies.
    """

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        self._folder: Path | None = None
        self._path: Path | None = None

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Files, (self.location,)

    def __repr__(self) -> str:
        return f"Files({self.path.name!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def path(self) -> Path:
        """Where it is on this machine."""
        if self._path is None:
            self._path = Path(self.location) if "://" not in self.location else self._fetch()
        if not self._path.exists():
            raise InputError(f"the side file {self._path} does not exist")
        return self._path

    def find(self, name: str) -> Path:
        """The one file whose path ends in `name`, at any depth of folders and archives."""
        ending = Path(name).parts
        files = [self.path] if self.path.is_file() else sorted(self.path.rglob("*"))
        found = list(self._search([(file, file) for file in files if file.is_file()], ending, 0))
        if len(found) != 1:
            places = "".join(f"\n  {shown}" for shown, _ in found[:10])
            advice = f". Give more of its path, to choose from:{places}" if found else ""
            raise InputError(f"{self.path.name} holds {len(found)} files called {name}{advice}")
        return found[0][1]

    def _search(
        self, files: list[tuple[Path, Path]], ending: tuple[str, ...], depth: int
    ) -> Iterator[tuple[Path, Path]]:
        """Among files, each given as the user would name it and as it is stored."""
        for shown, stored in files:
            if shown.parts[-len(ending) :] == ending:
                yield shown, stored
            elif shown.name.lower().endswith(_ARCHIVES):
                if depth == _MOST_NESTING:
                    raise InputError(f"{shown}: archives nest more than {_MOST_NESTING} deep")
                inside = [(shown / name, copy) for name, copy in self._unpack(stored, ending[-1])]
                yield from self._search(inside, ending, depth + 1)

    def _unpack(self, archive: Path, wanted: str) -> list[tuple[str, Path]]:
        """Copy out the members that have the wanted name or are archives, each to a new folder."""
        import fsspec

        try:
            members = fsspec.filesystem(
                "zip" if zipfile.is_zipfile(archive) else "tar",
                fo=str(archive),
                skip_instance_cache=True,
            )
            copies = []
            for name, details in members.find("", detail=True).items():
                if Path(name).name == wanted or name.lower().endswith(_ARCHIVES):
                    require(details["size"])
                    copies.append((name.lstrip("/"), self._new_folder() / Path(name).name))
                    members.get_file(name, str(copies[-1][1]))
        except (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError) as error:
            raise InputError(f"{archive.name} cannot be read as an archive: {error}") from None
        return copies

    def _fetch(self) -> Path:
        from stepgraph.stores.places import resolve

        system, remote = resolve(self.location)
        copy = self._new_folder() / Path(remote).name
        if system.exists(remote):
            system.get(remote, str(copy), recursive=True)
        return copy

    def _new_folder(self) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="stepgraph-"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        return Path(tempfile.mkdtemp(dir=self._folder))
