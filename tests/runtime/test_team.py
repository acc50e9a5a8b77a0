"""Long series of middling rounds, which a team of threads shares."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csgraph

import stepgraph as sg
from stepgraph.graph.generate import generate
from stepgraph.runtime import team

FAR_END = 10**6


@pytest.fixture(autouse=True)
def a_team_takes_part(monkeypatch):
    calls, run_rounds = [], team.run_rounds
    monkeypatch.setattr(team, "run_rounds", lambda *given: calls.append(1) or run_rounds(*given))
    yield
    assert calls


@pytest.fixture(scope="module")
def edges():
    """A dag with a hub halfway down, whose round is too heavy for a team."""
    edges = generate("dag", 150_000, 100, 0).edges.unique(["source", "target"], keep="first")
    totals = sg.max_path(edges, threads=1).table.sort("total")
    hub = pl.select(
        source=totals["id"][75_000], target=pl.int_range(FAR_END, FAR_END + 80_000), weight=1
    )
    return pl.concat([edges, hub], how="vertical_relaxed")


@pytest.fixture(scope="module")
def streets():
    return sg.Graph(generate("grid", 500, None, 0).edges)


@pytest.mark.parametrize("threads", [2, 4])
def test_searches_agree_with_scipy(streets, threads):
    matrix, source = streets.to_scipy(), streets.nodes["id"][0]
    depths = sg.bfs(streets, source=source, threads=threads)
    found = depths.table["depth"].fill_null(np.inf)
    assert np.array_equal(found, csgraph.dijkstra(matrix, indices=0, unweighted=True))
    alone = sg.bfs(streets, source=source, threads=1)
    assert depths.history.drop("seconds").equals(alone.history.drop("seconds"))
    table = sg.shortest_paths(streets, source=source, threads=threads).table
    assert np.array_equal(table["distance"].fill_null(np.inf), csgraph.dijkstra(matrix, indices=0))
    assert table.equals(sg.shortest_paths(streets, source=source, threads=1).table)


def test_a_heavy_round_is_handed_back(edges):
    graph = sg.Graph(edges)
    first = sg.max_path(graph, threads=1).path[0]
    for job, given in [(sg.max_path, {"slack": True}), (sg.shortest_paths, {"source": first})]:
        table = job(graph, threads=4, **given).table
        assert table["distance"][-1] is not None
        assert table.equals(job(graph, threads=1, **given).table)


def test_a_capped_run_resumes(streets, tmp_path):
    given = {"source": streets.nodes["id"][0], "threads": 2}
    capped = sg.bfs(streets, max_supersteps=300, checkpoint=tmp_path, **given)
    assert (capped.stopped, capped.table["depth"].max()) == ("capped", 299)
    resumed = sg.bfs(streets, checkpoint=tmp_path, **given)
    assert resumed.table.equals(sg.bfs(streets, **given).table)


class Brittle(sg.Program):
    at: sg.Id

    class State:
        share: int = 0

    schedule = "topological"

    def compute(self, v, messages):
        v.share = 1 // (v.id != self.at)


def test_any_member_s_failure_ends_the_run(edges):
    graph = sg.Graph(edges)
    for vertex in sg.max_path(graph).path[40:48]:
        with pytest.raises(sg.ProgramError, match=f"by zero, at vertex {vertex}"):
            sg.run(Brittle(at=vertex), graph, threads=4)
