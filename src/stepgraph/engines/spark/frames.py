"""Between Polars and Spark's DataFrames, as Arrow bytes."""

import io
from collections.abc import Iterator
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

ROWS = 1 << 21
"""The most in one of a DataFrame's cells, which must stay under 2 GB."""


def for_spark(table: pl.DataFrame) -> Any:
    """As an Arrow table with only types that Spark has."""
    arrow = table.to_arrow(compat_level=pl.CompatLevel.oldest())
    return arrow.cast(pa.schema([(field.name, _signed(field.type)) for field in arrow.schema]))


def _signed(kind: Any) -> Any:
    if pa.types.is_unsigned_integer(kind):
        return pa.decimal128(20) if kind == pa.uint64() else pa.int64()
    if pa.types.is_dictionary(kind):
        return _signed(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _signed(field.type)) for field in kind])
    if pa.types.is_large_list(kind):
        return pa.list_(_signed(kind.value_type))
    return pa.string() if kind == pa.large_string() else kind


def to_bytes(table: pl.DataFrame) -> bytes:
    stream = io.BytesIO()
    table.write_ipc_stream(stream)
    return stream.getvalue()


def data_frame(spark: SparkSession, tables: RDD[bytes], empty: pl.DataFrame) -> DataFrame:
    def unpack(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            for content in batch.column(0).to_pylist():
                yield from for_spark(pl.read_ipc_stream(content)).to_batches(1 << 16)

    packed = spark.createDataFrame(tables.map(lambda content: (content,)), "content binary")
    return packed.mapInArrow(unpack, from_arrow_schema(for_spark(empty).schema))


def no_rows(frame: DataFrame) -> pl.DataFrame:
    return pl.DataFrame(to_arrow_schema(frame.schema).empty_table())


def tables_of(frame: DataFrame) -> RDD[bytes]:
    """A DataFrame as the bytes of some tables."""

    def pack(batches: Iterator[Any]) -> Iterator[Any]:
        waiting: list[Any] = []
        for batch in batches:
            waiting.append(batch)
            if sum(map(len, waiting)) >= ROWS:
                yield _packed(waiting)
                waiting = []
        if waiting:
            yield _packed(waiting)

    return frame.mapInArrow(pack, "content binary").rdd.map(lambda row: bytes(row.content))


def _packed(batches: list[Any]) -> Any:
    content = to_bytes(pl.DataFrame(pa.Table.from_batches(batches)))
    return pa.record_batch([pa.array([content], pa.binary())], ["content"])
