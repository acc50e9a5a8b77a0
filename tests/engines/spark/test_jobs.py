"""The ready-made jobs, from files to files, give on Spark what they give locally."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from servers.process import hadoop_xml

import stepgraph as sg
from stepgraph.cli import status_of

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("spark_session")]


def both(job, graphs, **options):
    """The result on Spark, once it has been checked against the local one."""
    here, there = (job(graph, **options) for graph in graphs)
    assert_frame_equal(there.table, here.table)
    assert [getattr(there, n) for n in here.answers] == [getattr(here, n) for n in here.answers]
    assert there.stopped == here.stopped
    return there


def read_both(*inputs, shards=2, **options):
    here = sg.read(*inputs, **options)
    there = sg.read(*inputs, engine="spark", shards=shards, **options)
    assert (repr(there), there.description) == (repr(here), here.description)
    assert (there.node_columns, there.id_type) == (here.node_columns, here.id_type)
    return here, there


@pytest.fixture(scope="module")
def tangle(spark_session, tmp_path_factory):
    """Text ids and labels, with cycles, from compressed text and Parquet."""
    folder, random = tmp_path_factory.mktemp("tangle"), np.random.default_rng(1)
    ends = [[f"v{end}" for end in random.integers(least, 14, 26)] for least in (0, 2)]
    pl.DataFrame(ends, ["from", "to"]).write_csv(folder / "edges.csv.gz", compression="gzip")
    labels = {"id": ["v0", "v1", "v7", "alone"], "label": ["red", "blue", "blue", "green"]}
    pl.DataFrame(labels).write_parquet(folder / "nodes.parquet")
    return read_both(folder / "edges.csv.gz", folder / "nodes.parquet")


@pytest.mark.parametrize(
    ("job", "options"),
    [
        ("roots", {"paths": True}),
        ("diffuse", {}),
        ("components", {}),
        ("components", {"strong": True}),
        ("triangles", {}),
        ("communities", {"iterations": 2}),
        ("shortest_paths", {"source": "v0"}),
        ("pagerank", {"iterations": 2}),
        ("info", {}),
    ],
    ids=str,
)
def test_a_job_on_text_ids(tangle, job, options):
    both(getattr(sg, job), tangle, **options)


def test_max_path_beside_a_cycle(tmp_path):
    (tmp_path / "g.txt").write_text("10 30 5\n30 20 1\n10 20 2\n20 70 -4\n5 6 1\n6 90 1\n90 5 1\n")
    graphs = read_both(tmp_path / "g.txt")
    assert both(sg.max_path, graphs, source=10, slack=True).path == [10, 30, 20, 70]
    with pytest.raises(sg.CycleError, match="5 -> 6 -> 90 -> 5"):
        sg.max_path(graphs[1])
    assert graphs[1].first_negative_weight().endswith("g.txt, line 4")


def test_a_triangle_takes_a_round_a_shard(shared, tmp_path):
    sg.convert(shared / "triangles/p067_triangle.txt", tmp_path / "triangle.sg")
    graphs = read_both(tmp_path / "triangle.sg", shards=3)
    result = both(sg.max_path, graphs)
    assert (result.total, result.supersteps) == (7273, 3)
    assert sg.max_path(graphs[1], shards=2).supersteps == 2


def test_a_deep_graph_with_scattered_ids_is_finished_by_one_task(tmp_path):
    order = np.random.default_rng(0).permutation(3000)
    pl.DataFrame({"from": order[:-1], "to": order[1:]}).write_ndjson(tmp_path / "chain.jsonl")
    graphs = read_both(tmp_path / "chain.jsonl")
    assert both(sg.max_path, graphs).supersteps == 5
    assert both(sg.bfs, graphs, source=order[0]).table["depth"].max() == 2999


def test_empty_graphs_and_shards(tmp_path):
    (tmp_path / "none.csv").write_text("from,to\n")
    assert both(sg.max_path, read_both(tmp_path / "none.csv")).total is None
    (tmp_path / "one.csv").write_text("from,to\nb,a\n")
    assert both(sg.roots, read_both(tmp_path / "one.csv", shards=3, undirected=True)).rootless == 2


def test_max_search_writes_the_hadoop_job_s_lines(shared, s3, spark, tmp_path):
    from s3fs import S3FileSystem

    files, bucket = S3FileSystem(skip_instance_cache=True), s3.replace("s3:", "s3n:")
    files.put(str(shared / "hadoop-job/input-graph-small"), f"{s3}/input/input-graph")
    settings = {"inputPathFirstIteration": "input/input-graph", "outputPathIteration": "out/graph-"}
    hadoop_xml(tmp_path / "job.xml", {name: f"{bucket}/{key}" for name, key in settings.items()})
    for engine in ("local", "spark"):
        command = f"max-search -c {tmp_path}/job.xml -m 2 --overwrite --engine {engine}"
        assert status_of(command.split()) == 0
        written = files.cat(files.find(f"{s3}/out"))
        assert {name.partition("/")[2]: content for name, content in written.items()} == {
            "out/graph-7/_SUCCESS": b"",
            "out/graph-7/part-00000": (shared / "hadoop-job/expected-small").read_bytes(),
        }
        files.rm(f"{s3}/out", recursive=True)
