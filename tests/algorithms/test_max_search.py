import shutil

import polars as pl
import pytest
from graphs import dags, graph
from hypothesis import given, settings
from hypothesis import strategies as st
from servers.process import hadoop_xml

import stepgraph as sg


def search(folder, source, prefix="out/graph-", **options):
    """`source` is a path, or the lines themselves."""
    if isinstance(source, str):
        (folder / "input").write_text(source)
        source = folder / "input"
    paths = dict.fromkeys(["inputPathOtherIterations", "outputPathIteration"], folder / prefix)
    hadoop_xml(folder / "job.xml", {"inputPathFirstIteration": source, **paths})
    return sg.max_search(folder / "job.xml", **options)


def lines(result):
    with open(f"{result.output}/part-00000") as part:
        return part.read()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("name", ["small", "large", "readme-dangling23"])
def test_output_and_counters_are_the_hadoop_job_s(shared, tmp_path, name):
    folder = shared / "hadoop-job"
    result = search(tmp_path, folder / f"input-graph-{name}")
    counters = pl.read_csv(folder / f"counters-{name}.tsv", separator="\t").rows()
    assert [tuple(each.values()) for each in result.iterations] == counters
    assert lines(result) == (folder / f"expected-{name}").read_text()
    assert names(tmp_path / "out") == [f"graph-{len(counters)}"]
    assert names(tmp_path / f"out/graph-{len(counters)}") == ["_SUCCESS", "part-00000"]


def test_the_configuration_as_it_was_published(shared, tmp_path, monkeypatch):
    (tmp_path / "input").mkdir()
    shutil.copy(shared / "hadoop-job/input-graph-small", tmp_path / "input/input-graph")
    monkeypatch.chdir(tmp_path)
    result = sg.max_search(shared / "hadoop-job/IOFiles-HDFS-Config.xml")
    assert (result.total, result.path) == (58, [1, 2, 4, 8, 12, 17, 22])
    assert result.output == "output/outgraph/output-graph-7"


UNLAYERED = (
    "1 1|3,2|0|GRAY\n2\t10|3,|Integer.MAX_VALUE|WHITE||\n"
    "3\t1|4,|0|WHITE|\n9\t1|9,|Integer.MAX_VALUE|WHITE|\n"
)


def test_where_the_hadoop_job_is_wrong(tmp_path):
    assert lines(search(tmp_path, UNLAYERED)).splitlines()[2:] == [
        *["3\t1|4,|11|BLACK|1,2,|", "4\t0||12|BLACK|1,2,3,|", "9\t1|9,|Integer.MAX_VALUE|WHITE||"]
    ]
    negative = "1\t5|2,3,|0|GRAY|\n2\t-10|4,|0|WHITE|\n3\t-1|4,|0|WHITE|\n"
    assert search(tmp_path, negative, overwrite=True).total == 4
    with pytest.raises(OverflowError):
        search(tmp_path, f"1\t{2**62}|2,|0|GRAY|\n2\t{2**62}|3,|0|WHITE|\n", "other-")
    with pytest.raises(sg.CycleError, match="1 -> 2 -> 1"):
        search(tmp_path, "1\t1|2,|0|GRAY|\n2\t1|1,|0|WHITE|\n", "other-")
    assert names(tmp_path) == ["input", "job.xml", "out"]


def test_a_search_with_no_start_is_refused(tmp_path):
    with pytest.raises(sg.InputError, match="every vertex is WHITE"):
        search(tmp_path, "1\t21|2,|0|WHITE|\n2\t10||0|WHITE|\n")


def test_a_cap_parts_and_carrying_on(tmp_path):
    search(tmp_path, UNLAYERED, iterations=2, reducers=3, keep_iterations=True)
    assert names(tmp_path / "out/graph-1") == ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    assert names(tmp_path / "out/graph-2") == ["_SUCCESS", "part-00000"]
    with pytest.raises(sg.OutputError, match="already exists"):
        search(tmp_path, UNLAYERED)
    assert search(tmp_path, tmp_path / "out/graph-2").total == 12
    assert names(tmp_path / "out") == ["graph-1", "graph-2", "graph-4"]
    search(tmp_path, UNLAYERED, iterations=1, overwrite=True)
    assert names(tmp_path / "out") == ["graph-1"]


@settings(max_examples=15)
@given(dags(), st.data())
def test_every_iteration_resumes_to_max_path_s_answer(tmp_path_factory, dag, data):
    (size, edges), folder = dag, tmp_path_factory.mktemp("search")
    weights = {vertex: data.draw(st.integers(-2, 3)) for vertex in range(size)}
    gray = data.draw(st.sets(st.integers(0, size - 1), min_size=1, max_size=2))
    text = "".join(
        f"{v}\t{weight}|{','.join(str(b) for a, b in edges if a == v)}"
        f"|0|{'GRAY' if v in gray else 'WHITE'}|\n"
        for v, weight in weights.items()
    )
    result = search(folder, text, keep_iterations=True)
    expected = sg.max_path(graph(edges, weights), source=gray)
    assert (result.total, result.path) == (expected.total, expected.path)
    for kept in (folder / "out").iterdir():
        assert lines(search(folder, kept, f"{kept.name}/again-")) == lines(result)
