"""A damaged file gives sound columns or an InputError, and nothing else."""

import random

import polars as pl
import pytest

from stepgraph.errors import InputError
from stepgraph.formats.registry import FORMATS
from stepgraph.stores.writing import write_graph

ROUNDS = 40
SCRAPS = [*(bytes([mark]) for mark in b"\n\r\t ,;:|\"'#%[]{}<>-.0x\0\xff"), b"", b"NaN", b"9" * 25]
LEFT_TO_LIBRARIES = ("parquet", "xlsx", "graphml")


def damaged(data, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 1)
        rest = b"" if chance.random() < 0.1 else data[at + chance.choice([0, 1, 1, 5]) :]
        data = data[:at] + chance.choice(SCRAPS) + rest
    return data


def assert_sound(graph):
    ids = [graph.edges["source"], graph.edges["target"]]
    ids += [] if graph.nodes is None else [graph.nodes["id"]]
    ids += [] if graph.declared is None else [graph.declared]
    assert not any(column.has_nulls() for column in ids)
    assert len({column.dtype == pl.String for column in ids}) == 1
    for frame in (graph.edges, graph.nodes):
        if frame is not None and "weight" in frame.columns:
            assert frame["weight"].is_finite().all(ignore_nulls=False)
    if graph.edges.height:
        assert graph.locate_edge(graph.edges.height - 1)


@pytest.mark.parametrize("format", [*FORMATS, "tasks"])
def test_damaged_files(load, tmp_path, format):
    if format == "tasks":
        data, format = b"task,duration,predecessors\na,1,\nb,2.5,a\nc,3,a;b\n", "csv"
    elif format == "id-value":
        data = b"1\t0.5\n2\tred\n"
    else:
        weighs_vertices = format in ("triangle", "hadoop")
        graph = load("1\n2 3\n4 5 6\n" if weighs_vertices else "1,2,5\n1,3,6\n2,3,70\n")
        write_graph(graph, tmp_path / "sound.e", format=format)
        data = (tmp_path / "sound.e").read_bytes()
    chance, causes = random.Random(format), set()
    for _ in range(ROUNDS):
        content = damaged(data, chance)
        try:
            assert_sound(load(content, format=chance.choice([format, None])))
        except InputError as error:
            causes.add(type(error.__cause__))
    # Our own parsers say what is wrong, rather than pass on a library's complaint.
    assert format in LEFT_TO_LIBRARIES or causes <= {type(None), UnicodeDecodeError}
