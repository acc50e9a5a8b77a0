"""Nested columns as text, for formats whose cells hold one value."""

import polars as pl


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """A list of plain values is joined with `;`. Anything deeper becomes JSON."""
    nested = [(name, kind) for name, kind in frame.schema.items() if kind.is_nested()]
    return frame.with_columns(_as_text(frame[name], kind) for name, kind in nested)


def _as_text(column: pl.Series, kind: pl.DataType) -> pl.Series:
    if isinstance(kind, pl.List | pl.Array) and not kind.inner.is_nested():
        items = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null(""))
        return items.list.join(";")
    wrapped = column.to_frame("v").to_struct().struct.json_encode()
    text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    return text.set(column.is_null(), None).alias(column.name)
