"""Putting a folder in place on S3, which cannot rename: by copies, one writer at a time.

The writer takes a lock, keeps a copy of the old objects, removes them, and copies the new ones
in, with `_SUCCESS` last. If it fails it puts the old ones back. If it is killed its lock stays,
and leads readers and the next writer to the copy.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from stepgraph.stores.files import LOCK, SUCCESS, LockNote
from stepgraph.stores.places import beside

LEASE_SECONDS = 60.0
"""How long a lock goes unrenewed before its writer is taken for dead."""
_RENEWALS = 20
_REQUESTS = 8


def put_in_place(filesystem: Any, staging: str, path: str, overwrite: bool) -> None:
    lock = _Lock(filesystem, path)
    abandoned = lock.take(staging, wait=overwrite)
    with lock.renewed():
        _Replacement(filesystem, path, lock).run(staging, abandoned, overwrite)


class _Lock:
    """An object that is only ever written on a condition, so that one writer holds it."""

    def __init__(self, filesystem: Any, folder: str) -> None:
        self.note = LockNote(None, None, [])
        self._filesystem, self._folder, self._path = filesystem, folder, f"{folder}/{LOCK}"
        self._tag, self._written = "", 0.0
        self._turn = threading.Lock()

    def take(self, staging: str, wait: bool) -> str | None:
        """Returns the staging folder of the dead writer that it was taken from, if any."""
        seen, since = None, 0.0
        while True:
            try:
                tag = self._filesystem.info(self._path)["ETag"]
            except FileNotFoundError:
                tag = None
            if tag and not wait:
                raise FileExistsError(self._folder)
            if tag != seen:
                seen, since = tag, time.monotonic()
            if tag is None or time.monotonic() - since > LEASE_SECONDS:
                last = LockNote(None, None, [])
                if tag:
                    last = LockNote.read(self._filesystem, self._folder)
                self.note = last._replace(staging=staging)
                if self._write(tag):
                    return last.staging
            time.sleep(LEASE_SECONDS / _RENEWALS)

    def renew(self, now: bool = False) -> None:
        """Fail if another writer has the lock, as it may after this process was suspended."""
        with self._turn:
            due = now or time.time() - self._written > LEASE_SECONDS / _RENEWALS
            if not self._tag or (due and not self._write(self._tag)):
                self._tag = ""
                raise OSError("another run has taken it over")

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """One copy of a large object may outlast the lease."""
        done = threading.Event()

        def beat() -> None:
            while not done.wait(LEASE_SECONDS / _RENEWALS):
                with suppress(Exception):
                    self.renew()

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def release(self) -> None:
        self.renew()
        with self._turn:
            self._tag = ""
            self._filesystem.rm_file(self._path)

    def _write(self, tag: str | None) -> bool:
        """Whether the lock still had this tag, or with None was still absent."""
        condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        started = time.time()
        try:
            reply = self._filesystem.pipe_file(self._path, self.note.encoded(), **condition)
        except OSError as error:
            answer = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
            status = answer.get("HTTPStatusCode")
            if status in (409, 412) or (tag and status == 404):
                return False
            raise
        self._tag, self._written = reply["ETag"], started
        return True


class _Replacement:
    def __init__(self, filesystem: Any, path: str, lock: _Lock) -> None:
        self._filesystem, self._path, self._lock = filesystem, path, lock

    def run(self, staging: str, abandoned: str | None, overwrite: bool) -> None:
        lock, spare = self._lock, beside(self._path)
        inherited, broken = lock.note.kept, bool(lock.note.names)
        self._remove(abandoned)  # Should its writer wake, it will have nothing left to copy.
        try:
            old = self._names(self._path)
            if old and not overwrite:
                raise FileExistsError(self._path)
            broken = broken and SUCCESS not in old  # A killed writer may have finished.
            kept = inherited
            if not broken:
                self._copy(self._path, spare, old)
                kept = spare if old else None
            names = {name.partition("/")[0] for name in old + self._names(staging)}
            lock.note = LockNote(kept, staging, sorted(names))
            lock.renew(now=True)
            broken = True
            self._fill(staging)
        except BaseException:
            with suppress(Exception):  # Failing this, the lock and the copy stay.
                if broken:
                    self._fill(lock.note.kept)
                lock.release()
                self._remove(spare, inherited)
            raise
        lock.release()
        self._remove(spare, inherited)

    def _remove(self, *folders: str | None) -> None:
        for folder in filter(None, folders):
            with suppress(OSError):
                self._filesystem.rm(folder, recursive=True)

    def _fill(self, source: str | None) -> None:
        """At no time does the folder hold objects of two runs, or `_SUCCESS` without them all."""
        old, new = self._names(self._path), self._names(source) if source else []
        for names in ({SUCCESS} & set(old), set(old) - {SUCCESS}):
            self._each(names, lambda name: self._filesystem.rm_file(f"{self._path}/{name}"))
        for names in (set(new) - {SUCCESS}, {SUCCESS} & set(new)):
            self._copy(source or "", self._path, names)

    def _copy(self, source: str, target: str, names: Iterable[str]) -> None:
        copy = self._filesystem.cp_file
        self._each(names, lambda name: copy(f"{source}/{name}", f"{target}/{name}"))

    def _each(self, names: Iterable[str], request: Callable[[str], object]) -> None:
        def locked(name: str) -> None:
            self._lock.renew()
            request(name)

        with ThreadPoolExecutor(_REQUESTS) as pool:
            list(pool.map(locked, sorted(names)))

    def _names(self, folder: str) -> list[str]:
        """The objects below a folder, but for the lock and those that only mark a folder."""
        names = (found[len(folder) + 1 :] for found in self._filesystem.find(folder))
        return [name for name in names if name not in ("", LOCK) and not name.endswith("/")]
