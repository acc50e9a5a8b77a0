"""Locations: local paths and URLs, and the file systems behind them."""

import os
import posixpath
import re
import secrets
from typing import Any

from stepgraph.errors import InputError

Location = str | os.PathLike[str]

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_EXTRAS = {"s3": "s3", "hdfs": "hdfs"}


def scheme(location: Location) -> str | None:
    """`s3` for Hadoop's `s3a` and `s3n` too, and None for a local path."""
    url = _URL.match(os.fspath(location))
    name = url[1].lower() if url else "file"
    return {"file": None, "s3a": "s3", "s3n": "s3", "viewfs": "hdfs"}.get(name, name)


def local_path(location: Location) -> str | None:
    """The path, if the location is on this machine."""
    if scheme(location) is not None:
        return None
    return os.path.expanduser(re.sub(r"(?i)^file:(//(localhost)?)?(?=/)", "", os.fspath(location)))


def printable(location: Location) -> str:
    """The location without a password, key or signed query, and with no control characters."""
    text = os.fspath(location)
    if text == "-":
        return "standard input"
    if scheme(text) is not None:
        not_port = "" if scheme(text) == "s3" else r"(?!\d+/)"
        text = re.sub(rf"://[^/@]*(:{not_port}[^@]*)?@([^/@]*@)*", "://", text)
        text = re.sub(r"\?[^/]*=.*", "", text)
    return "".join(mark if mark.isprintable() else repr(mark)[1:-1] for mark in text)


def child(location: Location, name: str) -> str:
    """The location of something in a folder."""
    return f"{os.fspath(location).rstrip('/')}/{name}"


def beside(path: str) -> str:
    """A name next to `path` that no other writer has, and that readers of folders pass over."""
    folder, name = posixpath.split(path)
    plain = re.sub(r"[^\w.-]", "_", name[:50])
    return posixpath.join(folder, f".{plain}.{secrets.token_hex(6)}.tmp")


def exists(location: Location) -> bool:
    if (path := local_path(location)) is not None:
        return os.path.exists(path)
    filesystem, path = resolve(location)
    return bool(filesystem.exists(path))


def is_folder(location: Location) -> bool:
    if (path := local_path(location)) is not None:
        return os.path.isdir(path)
    filesystem, path = resolve(location)
    return bool(filesystem.isdir(path))


def resolve(location: Location) -> tuple[Any, str]:
    """The fsspec file system that holds a location, and the path within it."""
    import fsspec

    if (path := local_path(location)) is not None:
        return fsspec.filesystem("file"), os.path.abspath(path)
    protocol, url = scheme(location), os.fspath(location)
    try:
        if protocol == "s3":
            return _s3(url.partition("://")[2])
        if protocol == "hdfs":
            from stepgraph.stores import hdfs

            return hdfs.resolve(url)
        return fsspec.url_to_fs(url)  # type: ignore[no-any-return]
    except ImportError as error:
        extra = _EXTRAS.get(protocol or "")
        advice = f"install stepgraph[{extra}]" if extra else str(error)
        raise InputError(f"{printable(url)} needs a package that is missing: {advice}") from None
    except ValueError:
        raise InputError(f"{printable(url)} is not a kind of location that is known") from None


def _s3(address: str) -> tuple[Any, str]:
    from urllib.parse import unquote

    from s3fs import S3FileSystem

    keys = {}
    if login := re.match(r"([^/:@]+):([^@]+)@", address):  # Hadoop's s3n://KEY:SECRET@bucket
        keys = {"key": unquote(login[1]), "secret": unquote(login[2])}
        address = address[login.end() :]
    # Other processes write here too, so a remembered listing would be stale.
    return S3FileSystem(use_listings_cache=False, **keys), address.rstrip("/")
