"""Object code on disk, one immutable file a key.

A file appears by rename and carries its own checksum, so processes can share the folder and a
damaged file is only a miss. Where the folder cannot be written, code is compiled on each start.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

_CHECKSUM = 32
_MOST_FILES = 4096


def folder() -> Path:
    chosen = os.environ.get("STEPGRAPH_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("stepgraph")) / "kernels"


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.blake2b(key.encode() + content, digest_size=_CHECKSUM).digest()


def read(key: str) -> bytes | None:
    with suppress(OSError):
        stored = (folder() / f"{key}.kernel").read_bytes()
        if stored[:_CHECKSUM] == _checksum(key, stored[_CHECKSUM:]):
            return stored[_CHECKSUM:]
    return None


@contextmanager
def turn(key: str) -> Iterator[None]:
    """Let one process at a time make what a key names, so that the others can then read it."""
    with ExitStack() as stack:
        with suppress(OSError, ImportError):
            import fcntl

            folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(open(folder() / f"{key[0]}.lock", "wb")), fcntl.LOCK_EX)
        yield


def write(key: str, content: bytes) -> None:
    with suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder(), suffix=".kernel", delete=False) as file:
            file.write(_checksum(key, content) + content)
        os.replace(file.name, folder() / f"{key}.kernel")
        files = list(folder().glob("*.kernel"))
        if len(files) > _MOST_FILES:
            for old in sorted(files, key=lambda file: file.stat().st_atime)[: _MOST_FILES // 2]:
                old.unlink()
