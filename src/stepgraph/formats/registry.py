"""Every format: how it is recognised, read and written. Its module loads only when it is used."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from stepgraph.errors import InputError
from stepgraph.formats.compression import without_suffix

ISOLATED, EDGE_WEIGHTS, NODE_WEIGHTS = "isolated vertices", "edge weights", "vertex weights"
EDGE_COLUMNS, NODE_COLUMNS = "edge columns", "node columns"

SG_MAGIC = b"\x89SGRAPH\n"
"""The first bytes of stepgraph's own form, which is mapped rather than parsed."""

_PADDED = r"^\s|\s$|\x00"
_NOT_A_WORD = r'[\s"\x00]|^[#%\uFEFF]'

_TABLE = frozenset({EDGE_WEIGHTS, EDGE_COLUMNS})
_LISTS = frozenset({ISOLATED, EDGE_WEIGHTS})
_ALL = frozenset({ISOLATED, EDGE_WEIGHTS, NODE_WEIGHTS, EDGE_COLUMNS, NODE_COLUMNS})


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    reader: str
    """Like the writers, `module:name` within this package."""
    table_writer: str | None = None
    graph_writer: str | None = None
    """With none, a graph is written as a table of its edges."""
    holds: frozenset[str] = frozenset()
    """What a written graph keeps beside its edges."""
    unfit_id: str | None = None
    """A pattern for text ids that would not be read back as they were."""
    magic: bytes | None = None
    """The first bytes of a binary file."""
    signature: str | None = None
    """A pattern for the start of a text file, after any `#` comments."""


def load(reference: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{reference}")


_ALL_FORMATS = (
    Format(
        "csv",
        (".csv", ".el", ".wel", ".edges", ".edgelist"),
        "delimited:CsvReader",
        table_writer="delimited:write_table",
        unfit_id=_PADDED,
        holds=_TABLE,
    ),
    Format(
        "tsv",
        (".tsv", ".tab"),
        "delimited:CsvReader",
        table_writer="delimited:write_tab_separated",
        unfit_id=_PADDED,
        holds=_TABLE,
    ),
    Format(
        "parquet",
        (".parquet", ".pq"),
        "parquet:ParquetReader",
        table_writer="parquet:write_table",
        holds=_TABLE,
        magic=b"PAR1\x15",
    ),
    Format(
        "jsonl",
        (".jsonl", ".ndjson"),
        "jsonl:JsonLinesReader",
        table_writer="jsonl:write_table",
        holds=_TABLE,
        signature=r'(\[\s*)?\{\s*"',
    ),
    Format(
        "xlsx",
        (".xlsx", ".xlsm"),
        "xlsx:WorkbookReader",
        table_writer="xlsx:write_table",
        unfit_id=r"^\s|\s$|[\x00-\x08\x0b-\x1f]",
        holds=_TABLE,
        magic=b"PK\x03\x04",
    ),
    Format(
        "triangle",
        (),
        "triangle:TriangleReader",
        graph_writer="triangle:write_graph",
        holds=frozenset({ISOLATED, NODE_WEIGHTS}),
    ),
    Format(
        "hadoop",
        (),
        "hadoop:HadoopReader",
        table_writer="hadoop:write_table",
        graph_writer="hadoop:write_graph",
        unfit_id=_NOT_A_WORD + "|[|,]|^NULL$",
        holds=frozenset({ISOLATED, NODE_WEIGHTS, "distance", "color", "path"}),
        signature=r"[^\n|]+\|([^\n|]*\|){1,2} *(WHITE|GRAY|BLACK)\b|\d+\t[-\d.,]*\|[^\n|]*\|",
    ),
    Format(
        "giraph-json",
        (),
        "giraph:JsonReader",
        graph_writer="giraph:write_json",
        holds=_LISTS | {"value"},
        signature=r"\[[^\n\[\],]+,[^\n\[\]]+, *\[ *[\[\]]",
    ),
    Format(
        "adjacency",
        (".adj", ".adjlist"),
        "adjacency:AdjacencyReader",
        graph_writer="adjacency:write_graph",
        unfit_id=_NOT_A_WORD + "|[:,]",
        holds=_LISTS,
    ),
    Format(
        "giraph-adjacency",
        (),
        "giraph:ValuedAdjacencyReader",
        graph_writer="giraph:write_adjacency",
        unfit_id=_NOT_A_WORD,
        holds=_LISTS | {"value"},
    ),
    Format(
        "edgelist",
        (),
        "edgelist:EdgeListReader",
        graph_writer="edgelist:write_graph",
        unfit_id=_NOT_A_WORD,
        holds=frozenset({EDGE_WEIGHTS}),
        signature=r"(?m)\S++[ \t]\S++[ \t]\{('.*)?\}$",
    ),
    Format("id-value", (), "giraph:IdValueReader", table_writer="giraph:write_id_value"),
    Format(
        "graphalytics",
        (".e", ".v"),
        "graphalytics:GraphalyticsReader",
        graph_writer="graphalytics:write_edges",
        unfit_id=_NOT_A_WORD,
        holds=_LISTS,
    ),
    Format(
        "mtx",
        (".mtx",),
        "numbered:MatrixMarketReader",
        graph_writer="numbered:write_matrix_market",
        holds=_LISTS,
        signature=r"(?i)%%?MatrixMarket\b",
    ),
    Format(
        "dimacs",
        (".gr", ".dimacs", ".col"),
        "numbered:DimacsReader",
        graph_writer="numbered:write_dimacs",
        holds=_LISTS,
        signature=r"(c\b.*\n\s*)*+(p +[a-z]+ +\d+ +\d+|(a( +\d+){2} +-?\d+\s*(\n|$)){2})",
    ),
    Format(
        "dot",
        (".dot", ".gv"),
        "dot:DotReader",
        graph_writer="dot:write_graph",
        holds=_ALL,
        signature=r'(?i)(//.*\s*|/\*(?s:.*?)\*/\s*)*+(strict\s+)?(di)?graph\b\s*+(\w+|".*")?\s*+\{',
    ),
    Format(
        "graphml",
        (".graphml",),
        "graphml:GraphmlReader",
        graph_writer="graphml:write_graph",
        holds=_ALL,
        signature=r"<(\?xml|!--|!DOCTYPE|graphml)",
    ),
)
FORMATS = {format.name: format for format in _ALL_FORMATS}


def by_name(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(f"there is no format {name!r}: choose from {', '.join(FORMATS)}")
    return FORMATS[name]


def by_suffix(file: str) -> Format | None:
    file = without_suffix(file).lower()
    return next((format for format in _ALL_FORMATS if file.endswith(format.suffixes)), None)
