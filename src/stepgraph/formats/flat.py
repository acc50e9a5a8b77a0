"""Values as text, for formats whose cells cannot hold them as they are."""

import polars as pl


def as_json(value: pl.Expr) -> pl.Expr:
    wrapped = pl.struct(v=value).struct.json_encode()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """A list of plain values is joined with `;`. Anything deeper becomes JSON."""
    nested = {name: kind for name, kind in frame.schema.items() if kind.is_nested()}
    return frame.with_columns(
        _as_text(pl.nth(frame.get_column_index(name)), kind).alias(name)
        for name, kind in nested.items()
    )


def _as_text(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.List | pl.Array) and not kind.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("")).list.join(";")
    return pl.when(column.is_not_null()).then(as_json(column))
