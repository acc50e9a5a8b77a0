"""JSON Lines: a table with an object a row."""

import json
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.lines import LineReader
from stepgraph.formats.roles import find_roles
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import table_columns
from stepgraph.formats.text import Block, Head
from stepgraph.graph.columns import Columns

MAX_NESTED_VALUES = 100
MAX_KEYS = 1000

_ADVICE = "expected one whole JSON object on each line"
_MISFIT = (
    "this line does not fit the table: each key must keep to one type of value, in range, "
    f"and there may be {MAX_KEYS:,} keys at most"
)


class JsonLinesReader(LineReader):
    textual = False

    def learn(self, head: Head) -> None:
        names: dict[str, None] = {}
        for line in head.content[:1000]:
            names |= dict.fromkeys(_object(line) or ())
        if not names:
            raise InputError(f"{self.source.name}, line 1: {_ADVICE}")
        self.names = list(names)
        self.roles = find_roles(self.names, self.options, self.nodes, self.source.name)
        self.description = self.roles.describe("JSON Lines", self.options.reverse)

    def parse(self, block: Block) -> Columns:
        lines = block.lines()
        text = lines["text"]
        lines.refuse(~text.str.starts_with("{"), _ADVICE)
        _refuse_deep_nesting(lines)
        try:
            data = text.str.join("\n").item().encode() if b"#" in block.data else block.data
            frame = _parsed(data) if len(text) else pl.DataFrame()
        except pl.exceptions.PolarsError:
            lines.refuse(pl.Series([_object(line) is None for line in text]), _ADVICE)
            row = bisect_left(
                range(len(text)), True, key=lambda last: _is_refused(text[: last + 1])
            )
            raise InputError(f"{lines.locate(min(row, len(text) - 1))}: {_MISFIT}") from None
        needed = filter(None, [*self.roles.ids, self.roles.weight])
        blank = pl.repeat(None, len(text), dtype=pl.Null, eager=True)
        absent = [blank.alias(name) for name in needed if name not in frame.columns]
        rows = Rows(pl.DataFrame([*frame, *absent]), lines.locate)
        return table_columns(rows, self.roles, self.options)


def _parsed(data: bytes) -> pl.DataFrame:
    """Types guessed from the first rows are far quicker, and right if no value was passed over."""
    with suppress(pl.exceptions.PolarsError):
        frame = pl.read_ndjson(data)
        missed = data.count(b":") - sum(column.count() for column in frame)
        if not missed or missed == data.count(b":null") + data.count(b": null"):
            return frame
    schema = pl.scan_ndjson(data, infer_schema_length=None).collect_schema()
    if len(schema) > MAX_KEYS:
        raise pl.exceptions.SchemaError
    return pl.read_ndjson(data, schema=schema)


def _is_refused(text: pl.Series) -> bool:
    try:
        _parsed(text.str.join("\n").item().encode())
    except pl.exceptions.PolarsError:
        return True
    return False


def _object(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        value = json.loads(line, parse_constant=int)  # which rejects NaN, as JSON does
        return value if isinstance(value, dict) else None
    return None


def _refuse_deep_nesting(lines: Rows) -> None:
    """The parser recurses, so that deep nesting would overflow its stack."""
    lines = lines.keep(lines["text"].str.len_bytes() > MAX_NESTED_VALUES)
    outside_quotes = lines["text"].str.replace_all(r'"(?:[^"\\]|\\.)*"', "")
    problem = f"there are more lists and objects in the line than the limit of {MAX_NESTED_VALUES}"
    lines.refuse(outside_quotes.str.count_matches(r"[\[{]") > MAX_NESTED_VALUES, problem)


def write_table(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    for frame in frames:
        frame.write_ndjson(stream)
