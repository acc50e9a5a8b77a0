"""Compressed streams: known by their first bytes when read, and by suffix when written."""

import importlib
import re
import sys
from typing import IO, cast

from stepgraph.errors import InputError

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_CODECS = {
    ".gz": ("gzip", rb"\x1f\x8b"),
    ".bz2": ("bz2", rb"BZh[1-9](1AY&SY|\x17rE8P)"),
    ".xz": ("lzma", rb"\xfd7zXZ\x00"),
    ".zst": (_ZSTD, rb"\x28\xb5\x2f\xfd"),
}


def without_suffix(name: str) -> str:
    """`edges.csv` for `edges.csv.gz`."""
    return re.sub(r"(?i)\.(gz|bz2|xz|zst|zip)$", "", name)


def decompressed(stream: IO[bytes], name: str) -> IO[bytes]:
    """The stream itself, unless it is compressed."""
    start = stream.read(10)
    stream.seek(0)
    for module, mark in _CODECS.values():
        if re.match(mark, start):
            return cast(IO[bytes], importlib.import_module(module).open(stream))
    return _only_member(stream, name) if start.startswith(b"PK\x03\x04") else stream


def _only_member(stream: IO[bytes], name: str) -> IO[bytes]:
    import zipfile

    archive = zipfile.ZipFile(stream)
    members = [path for path in archive.namelist() if not re.search(r"^__MACOSX/|/$", path)]
    if "[Content_Types].xml" in members:  # a workbook
        stream.seek(0)
        return stream
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members)} files: unpack it, and name the one to read")
    return archive.open(members[0])


def compressed(stream: IO[bytes], name: str) -> IO[bytes]:
    """The stream itself, unless the name asks for compression. Closing that leaves it open."""
    for suffix, (module, _) in _CODECS.items():
        if name.lower().endswith(suffix):
            codec = importlib.import_module(module)
            if module == "gzip":  # With no name or time, equal tables give equal files.
                return cast(IO[bytes], codec.GzipFile("", "wb", 6, stream, mtime=0))
            return cast(IO[bytes], codec.open(stream, "wb"))
    return stream
