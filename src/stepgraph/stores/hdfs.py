"""HDFS through hdfs-native, made patient with a busy cluster and literal about names."""

import io
import re
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from hdfs_native import FileWriter
from hdfs_native.fsspec import BaseFileSystem

_CLOSINGS = 8
"""Each waits about 15 seconds."""


class _Writer(FileWriter):  # type: ignore[misc]
    def __exit__(self, kind: object, *_: object) -> None:
        """After a failure the file is removed, so there is nothing to wait for."""
        if kind is None:
            self.close()
        else:
            io.RawIOBase.close(self)

    def close(self) -> None:
        """A file is complete once its datanodes have reported to the namenode, maybe late."""
        closings = 0 if self.closed else _CLOSINGS
        io.RawIOBase.close(self)  # or else it would be closed again when it is freed
        for left in reversed(range(closings)):
            try:
                super().close()
                return
            except RuntimeError as error:
                if not left or "complete file in time" not in str(error):
                    raise


class _Hdfs(BaseFileSystem):  # type: ignore[misc]
    protocol = "hdfs"

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        """A URL parser would cut the name at `#`, `?` or `;`."""
        return re.sub(r"^\w+://[^/]*", "", path).rstrip("/") or "/"

    def _open(self, path: str, mode: str = "rb", *arguments: Any, **options: Any) -> Any:
        stream = super()._open(path, mode, *arguments, **options)
        if isinstance(stream, FileWriter):
            stream.__class__ = _Writer  # A second wrapper would close the file when it was freed.
        return stream


class _Viewfs(_Hdfs):
    protocol = "viewfs"


@cache
def _kept(kind: Any, host: str | None, port: int | None) -> Any:
    """fsspec lets go of its clients after a fork, as when Spark starts. Freeing this one hangs."""
    return kind(host=host, port=port)


def resolve(url: str) -> tuple[Any, str]:
    parts = urlsplit(url)
    kind = _Viewfs if parts.scheme == "viewfs" else _Hdfs
    return _kept(kind, parts.hostname, parts.port), kind._strip_protocol(url)
