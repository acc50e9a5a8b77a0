import random
from pathlib import Path

import polars as pl
import pytest
from graphs import skewed

import stepgraph as sg
from stepgraph.native import memory
from stepgraph.stores import reading

EDGES = pl.DataFrame(
    {"from": [*"abab"], "to": [*"bcbd"], "weight": [2.5, 1, 0.5, -3], "note": ["x", None, "é", ""]}
)
NODES = pl.DataFrame({"id": [*"az"], "weight": [4, 7], "tags": [[1, 2], None]})


def same(first, second):
    return first.edges.equals(second.edges) and first.nodes.equals(second.nodes)


@pytest.mark.parametrize(
    "given", [(EDGES, NODES), ({"from": [5, 6], "to": [6, 7]}, None), (EDGES[:0], None)]
)
@pytest.mark.parametrize("options", [{}, {"undirected": True}, {"reverse": True}])
def test_round_trip(tmp_path, given, options):
    sg.convert(given[0], tmp_path / "plain.sg", nodes=given[1])
    sg.convert(tmp_path / "plain.sg", tmp_path / "again.sg", **options)
    expected = sg.Graph(*given, **options)
    assert same(sg.read(tmp_path / "plain.sg", **options), expected)
    assert same(sg.read(tmp_path / "again.sg"), expected)
    assert sg.read(tmp_path / "again.sg").undirected == expected.undirected


def test_the_first_version_still_opens():
    graph = sg.read(Path(__file__).with_name("version-1.sg"))
    assert same(graph, sg.Graph(EDGES, NODES))
    with pytest.raises(sg.InputError, match="negative"):
        sg.shortest_paths(graph, source="a")


def test_damage_never_crashes(tmp_path):
    sg.convert({"from": [1, 2, 3], "to": [2, 3, 4], "weight": [1, 1, 1]}, tmp_path / "good.sg")
    good, choose, refused = (tmp_path / "good.sg").read_bytes(), random.Random(0), 0
    for trial in range(300):
        damaged = bytearray(good if trial % 10 else good[: choose.randrange(1, len(good))])
        damaged[choose.randrange(len(damaged))] = choose.randrange(256)
        (tmp_path / f"{trial}.sg").write_bytes(damaged)
        try:
            assert len(sg.components(tmp_path / f"{trial}.sg").table) == 4
        except sg.InputError:
            refused += 1
    assert refused > 100


def test_edges_go_through_temporary_files_when_memory_is_short(tmp_path, monkeypatch):
    edges = pl.DataFrame(skewed(5000, 400_000), ["from", "to", "weight"], orient="row")
    edges.write_csv(tmp_path / "edges.csv")
    expected, spills, spill_file = sg.pagerank(edges, iterations=3).table, [], memory.spill_file
    monkeypatch.setattr(reading, "_SPILL_BYTES", 1)
    monkeypatch.setattr(memory, "is_short", lambda size: size > 100_000)
    monkeypatch.setattr(memory, "spill_file", lambda: spills.append(1) or spill_file())
    sg.convert(tmp_path / "edges.csv", tmp_path / "edges.sg")
    assert same(sg.read(tmp_path / "edges.sg"), sg.Graph(edges))
    assert sg.pagerank(tmp_path / "edges.sg", iterations=3).table.equals(expected)
    assert spills


def test_damaged_text_is_refused_before_it_is_parsed(tmp_path):
    sg.convert({"from": ["Rome"], "to": ["Bari"]}, tmp_path / "g.sg")
    (tmp_path / "bad.sg").write_bytes((tmp_path / "g.sg").read_bytes().replace(b"Rome", b"Roma"))
    with pytest.raises(sg.InputError, match="damaged"):
        sg.read(tmp_path / "bad.sg")


def test_names_that_do_not_end_in_sg(tmp_path):
    sg.convert(EDGES, tmp_path / "graph", output_format="sg")
    with pytest.raises(sg.InputError, match="give --format sg"):
        sg.read(tmp_path / "graph")
    with pytest.raises(sg.OutputError, match="names no format"):
        sg.convert(EDGES, tmp_path / "graph.sg.gz")
