"""Shapes and ways of calling that are hard on an engine."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from graphs import graph, skewed

import stepgraph as sg
from stepgraph.compiler import declarations


def test_calls_from_several_threads_share_a_graph():
    shared = graph(skewed(20_000, 200_000))
    jobs = [sg.pagerank, sg.components, sg.communities, lambda g: sg.bfs(g, source=0)] * 3
    with ThreadPoolExecutor(6) as pool:
        tables = list(pool.map(lambda job: job(shared).table, jobs))
    assert all(table.equals(job(shared).table) for table, job in zip(tables, jobs, strict=True))


POOL = """
import multiprocessing, sys
import stepgraph as sg

def show(given):
    try:
        print(sg.max_path(given).table["total"].max())
    except sg.StepgraphError as error:
        print(error)

if __name__ == "__main__":
    for given in ("links.csv", sg.read("links.csv")):
        child = multiprocessing.get_context(sys.argv[1]).Process(target=show, args=(given,))
        child.start()
        child.join()
"""


@pytest.mark.parametrize(("start", "expected"), [("spawn", "2"), ("fork", "get_context('spawn')")])
def test_a_call_in_a_worker_process(tmp_path, start, expected):
    (tmp_path / "links.csv").write_text("from,to\na,b\nb,c\n")
    (tmp_path / "pool.py").write_text(POOL)
    command = [sys.executable, "pool.py", start]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert [expected in line for line in printed.stdout.splitlines()] == [True, True]


def test_a_result_says_what_to_pickle_in_its_place():
    with pytest.raises(TypeError, match="its table"):
        pickle.dumps(sg.max_path(graph([(1, 2)])))


def test_a_deep_chain_needs_no_stack():
    ids = np.arange(300_000)
    chain = sg.Graph({"from": ids[:-1], "to": ids[1:]})
    assert sg.max_path(chain).path == ids.tolist()
    assert sg.components(chain, strong=True).components == len(ids)
    assert sg.bfs(chain, source=0).supersteps == len(ids)


def test_every_kind_of_frame_and_other_libraries():
    frame = pl.DataFrame({"source": [0, 1], "target": [1, 2], "weight": [2.0, 3.0]})
    original = sg.Graph(frame)
    for given in (
        frame.lazy(),
        frame.to_pandas(),
        pa.table(frame),
        original.to_networkx(),
        original.to_scipy(),
    ):
        assert sg.Graph(given).edges.equals(frame)
    assert nx.is_isomorphic(original.to_networkx(), nx.path_graph(3, nx.DiGraph))


def test_edges_and_nodes_may_come_from_different_places(tmp_path):
    (tmp_path / "costs.csv").write_text("id,cost\n1,5\n2,7\n")
    edges = {"from": [1], "to": [2]}
    assert sg.max_path(edges, nodes=tmp_path / "costs.csv", weight_column="cost").total == 12
    with pytest.raises(sg.InputError, match="price"):
        sg.max_path(edges, nodes=tmp_path / "costs.csv", weight_column="price")


def test_misplaced_and_unknown_keywords():
    with pytest.raises(TypeError, match="thread"):
        sg.pagerank(graph([(1, 2)]), thread=2)
    with pytest.raises(sg.InputError, match=r"sg\.read"):
        sg.pagerank(graph([(1, 2)]), undirected=True)


def test_a_master_may_start_a_job_of_its_own(tmp_path):
    class Asking(sg.Program):
        def compute(self, v, messages):
            v.vote_to_halt()

        def master(self, step):
            sg.max_path(graph([(1, 2)]), output=tmp_path / "inner.csv")

    sg.run(Asking(), graph([(1, 2)]), engine="debug")
    assert pl.read_csv(tmp_path / "inner.csv")["total"].to_list() == [0, 1]


def test_only_the_main_run_of_a_job_keeps_its_iterations(tmp_path):
    sg.communities(graph([(1, 2)]), iterations=3, output=tmp_path / "out.csv", keep_iterations=True)
    assert len(list((tmp_path / "out.csv_iterations").iterdir())) == 4


def test_vertex_numbers_of_64_bits(monkeypatch):
    dag = graph(skewed(300, 2000, acyclic=True))
    expected = sg.max_path(dag).table
    monkeypatch.setattr(declarations, "number_dtype", lambda _: np.dtype(np.uint64))
    assert sg.max_path(dag, shards=2).table.equals(expected)


CAPPED = """
import resource, psutil
import stepgraph as sg

def cap(spare):
    most = psutil.Process().memory_info().data + (spare << 20)
    resource.setrlimit(resource.RLIMIT_DATA, (most, resource.RLIM_INFINITY))

expected = sg.roots("forest.csv").table
for spare in (0, 130, 160, 4000):
    cap(spare)
    try:
        print(sg.roots("forest.csv").table.equals(expected))
    except sg.TooLargeError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_under_a_memory_cap_a_job_is_refused_or_right(tmp_path):
    sg.generate("forest", tmp_path / "forest.csv", size=1_000_000)
    command = [sys.executable, "-c", CAPPED]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    first, *between, last = printed.stdout.split()
    assert (first, last) == ("refused", "True")
    assert set(between) <= {"refused", "True"}
