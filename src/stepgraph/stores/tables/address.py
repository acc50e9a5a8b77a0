"""What an `hbase://` or `accumulo://` URL says."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, unquote_to_bytes

import polars as pl

from stepgraph.errors import InputError
from stepgraph.stores.tables.layout import Layout, Location

BINARY_TYPES = {"int32": pl.Int32, "int64": pl.Int64, "float32": pl.Float32, "float64": pl.Float64}

_URL = re.compile(r"(hbase|accumulo)://([^/?]*)/([\w.:-]+)/?(?:\?(.*))?", re.ASCII | re.DOTALL)


class Column(NamedTuple):
    """One column, or with no qualifier a whole family."""

    family: bytes
    qualifier: bytes | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `family` or `family:qualifier`, as written in a URL."""
        return cls(*map(unquote_to_bytes, text.split(":", 1)))

    @classmethod
    def declared(cls, layout: Layout, attribute: str) -> list[Self]:
        """The columns that a layout `reads` or `writes`."""
        texts = getattr(layout, attribute)
        if not texts or isinstance(texts, str):
            name = type(layout).__name__
            raise InputError(f"{name}.{attribute} must list columns, as in ['family:qualifier']")
        return [cls(*text.encode().split(b":", 1)) for text in texts]

    @property
    def name(self) -> str:
        """What a vertex column that is stored here is called."""
        return (self.qualifier or b"").decode(errors="backslashreplace")

    def overlaps(self, other: "Column") -> bool:
        qualifiers = {self.qualifier, other.qualifier}
        return self.family == other.family and (None in qualifiers or len(qualifiers) == 1)

    def matches(self) -> pl.Expr:
        """Whether a cell lies in this column."""
        family = pl.col("family") == self.family
        return (
            family if self.qualifier is None else family & (pl.col("qualifier") == self.qualifier)
        )

    def __str__(self) -> str:
        return show(b":".join(part for part in self if part is not None))


class Rows(NamedTuple):
    """The row keys from `start` up to but without `stop`. An empty end is open."""

    start: bytes = b""
    stop: bytes = b""


def show(data: bytes) -> str:
    """Bytes from a table, cut short, quoted and escaped for a message."""
    return repr(data[:80])[1:]


@dataclass(frozen=True)
class Address:
    """A table, and where in it a graph or a result lies."""

    scheme: str
    server: str
    table: str
    children: Column | None = None
    separator: str = ","
    edges: Column | None = None
    columns: tuple[Column, ...] = ()
    binary: dict[str, str] = field(default_factory=dict)
    start: bytes = b""
    stop: bytes = b""
    auths: tuple[str, ...] | None = None
    family: bytes = b"stepgraph"

    @classmethod
    def parse(cls, url: str) -> Self:
        # No message repeats the URL, in case it holds a password.
        parts = _URL.fullmatch(url)
        if parts is None or not re.fullmatch(r"[\w.,:\[\]-]*", parts[2]):
            raise InputError(
                "a table's address is hbase://ZOOKEEPER/TABLE or accumulo://INSTANCE/TABLE; "
                "credentials belong in the client's configuration file"
            )
        name = f"{parts[1]}://{parts[2]}/{parts[3]}"
        settings = {}
        for setting in filter(None, (parts[4] or "").split("&")):
            key, _, text = setting.partition("=")
            if key not in _SETTINGS:
                raise InputError(f"{name}: {key!r} is none of {', '.join(_SETTINGS)}")
            form, pattern, parse = _SETTINGS[key]
            if key in settings or not re.fullmatch(pattern, text, re.DOTALL):
                raise InputError(f"{name}: give {key} once, as {key}={form}")
            settings[key] = parse(text)
        address = cls(parts[1], parts[2], parts[3], **settings)
        if address.stop and address.start >= address.stop:
            raise InputError(f"{name}: start must come before stop, in the order of their bytes")
        if len({"id", *(column.name for column in address.columns)}) <= len(address.columns):
            raise InputError(f"{name}: the qualifiers in columns= must differ, and not be `id`")
        if address.edges and any(each.family == address.edges.family for each in address.columns):
            raise InputError(f"{name}: keep columns= out of {address.edges}, which is all edges")
        return address

    @property
    def graph_columns(self) -> list[Column]:
        """Where the ready-made layouts keep a graph."""
        return [column for column in (self.children, self.edges, *self.columns) if column]

    def __str__(self) -> str:
        return f"{self.scheme}://{self.server}/{self.table}"

    def at(self, row: bytes) -> str:
        """Names a row for a message."""
        return f"{self}, row {show(row)}"


def resolve(location: Location) -> tuple[Address, Layout | None]:
    """The address that a location gives, and the user's layout if it has one."""
    if isinstance(location, str):
        return Address.parse(location), None
    layout = location.layout
    return Address.parse(location.url), layout() if isinstance(layout, type) else layout


def _several(pattern: str) -> str:
    return f"{pattern}(,{pattern})*"


def _types(text: str) -> dict[str, str]:
    return {unquote(name): kind for name, kind in (each.split(":") for each in text.split(","))}


# Each setting's form for a person, its pattern, and its parser.
_SETTINGS: dict[str, tuple[str, str, Callable[[str], Any]]] = {
    "children": ("FAMILY:QUALIFIER", "[^:,]+:[^,]*", Column.parse),
    "separator": ("TEXT", ".+", unquote),
    "edges": ("FAMILY", "[^:,]+", Column.parse),
    "columns": (
        "FAMILY:QUALIFIER,...",
        _several("[^:,]+:[^,]+"),
        lambda text: tuple(map(Column.parse, text.split(","))),
    ),
    "binary": (
        f"NAME:TYPE,... where a type is one of {', '.join(BINARY_TYPES)}",
        _several(f"[^:,]+:({'|'.join(BINARY_TYPES)})"),
        _types,
    ),
    "start": ("ROW", ".*", unquote_to_bytes),
    "stop": ("ROW", ".*", unquote_to_bytes),
    "auths": (
        "LABEL,...",
        f"({_several('[^,]+')})?",
        lambda text: tuple(unquote(each) for each in text.split(",") if each),
    ),
    "family": ("FAMILY", "[^:,]+", unquote_to_bytes),
}
