import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.servers


def test_a_record_of_any_size_travels_in_small_chunks():
    from stepgraph.engines.spark import wire

    numbers, texts = np.arange(1_000_003), pl.Series(np.arange(200_000)).cast(pl.String)
    sent = [wire.Record("large", 3, (numbers, texts, numbers[:0])), wire.Record("small", 0, None)]
    chunks = [bytes(chunk) for record in sent for chunk in wire.chunks(record)]
    large, small = wire.records(chunks)
    assert max(map(len, chunks)) <= 1 << 18
    assert np.array_equal(large.content[0], numbers)
    assert large.content[0].flags.writeable
    assert large.content[1].equals(texts)
    assert (large.tag, large.sender, small) == ("large", 3, sent[1])
