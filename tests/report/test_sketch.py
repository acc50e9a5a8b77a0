"""What is drawn of the other jobs, and of a user's own."""

import math
import warnings

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text

import stepgraph as sg
from stepgraph.report import history
from stepgraph.report.drawing import draw
from stepgraph.report.sketch import Sketch

FOREST = {"from": [*"aabx"], "to": [*"bcdy"]}


def bars(axes):
    names = [name.get_text() for name in axes.get_yticklabels()]
    return dict(zip(names, (bar.get_width() for bar in axes.patches), strict=True))


def heights(axes):
    return [bar.get_height() for bar in axes.patches]


def sharded(shards, **columns):
    """A sketch of a table in parts, which may give up only a little."""
    table = pl.DataFrame(columns).with_row_index("id")
    size = -(-len(table) // shards) or 1

    def rows(summarise):
        parts = [summarise(table[at * size :][:size]) for at in range(shards + 1)]
        assert max(map(len, parts)) <= 1000
        return pl.concat(parts)

    return Sketch(rows, pl.DataFrame, {}, len(table), 0, pl.DataFrame)


def test_diffusion_shows_its_counters_over_iterations():
    graph = sg.Graph({"from": [1, 2], "to": [2, 3]}, nodes={"id": [1], "label": ["_red"]})
    counters, labels = sg.diffuse(graph).plot().axes
    names = [text.get_text() for text in counters.get_legend().get_texts()]
    drawn = {name: list(line.get_ydata()) for name, line in zip(names, counters.lines, strict=True)}
    assert drawn == {"UPDATED": [1, 1, 0], "_red": [1, 2, 2]}
    assert bars(labels) == {"_red": 3}


@pytest.mark.parametrize(
    ("job", "options", "expected"),
    [
        (sg.components, {}, {"a": 4, "x": 2}),
        (sg.roots, {}, {"a": 4, "x": 2}),
        (sg.mark_roots, {}, {"no": 4, "yes": 2}),
        (sg.shortest_paths, {"source": "a"}, {"d": 2, "b": 1, "c": 1, "a": 0}),
        (sg.info, {}, {"leaves": 3, "roots": 2}),
    ],
)
def test_each_job_leads_with_its_answer(job, options, expected, tmp_path):
    result = job(FOREST, report=tmp_path / "run.html", **options)
    assert list(bars(result.plot().axes[0]).items()) == list(expected.items())


def test_bfs_counts_the_vertices_at_each_depth():
    assert heights(sg.bfs(FOREST, source="a").plot().axes[0]) == [1, 2, 1]


def test_pagerank_lists_the_highest_ranks():
    result = sg.pagerank(FOREST)
    leaders, all_ranks = result.plot().axes
    assert bars(leaders) == dict(result.table.rows())
    assert next(iter(bars(leaders))) == "d"
    assert sum(heights(all_ranks)) == 6


class Census(sg.Program):
    class State:
        degree: int = 0
        first: sg.Id = sg.NO_ID
        children: list[sg.Id] = []

    def compute(self, v, _):
        v.degree = v.out_degree
        v.children = [edge.other for edge in v.edges]
        v.first = v.children[0] if v.children else sg.NO_ID
        v.count("SEEN")
        if v.superstep == 2:
            v.vote_to_halt()


def test_a_users_program_gets_a_chart_a_column_and_its_counters():
    result = sg.run(Census(), {"from": [1, 1, 2], "to": [3, 4, 3]})
    (degree, counters), (first, children) = result.pictures()
    assert degree.bars == [(1, 2), (2, 1), (3, 0), (4, 0)]
    assert list(counters.lines["SEEN"]) == [4, 4, 4]
    assert first.bars == [(3, 2), (None, 2)]
    assert list(children.counts) == [2, 1, 1]


def test_a_graph_with_no_vertices_can_be_drawn(tmp_path):
    empty = pl.DataFrame(schema={"from": pl.Int64, "to": pl.Int64})
    for job in (sg.max_path, sg.components):
        assert not job(empty, report=tmp_path / f"{job.__name__}.html").plot().axes[0].patches


def test_groups_are_counted_exactly_across_shards():
    # In the last shard, 7 is too rare to be a candidate.
    labels = [7] * 3000 + [*range(100, 1600)] * 2
    labels[-1] = 7
    assert sharded(2, label=labels).groups("label", "").bars[:2] == [(7, 3001), (100, 2)]


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (np.random.default_rng(0).normal(size=5000), 5000),
        (np.random.default_rng(0).zipf(1.5, size=5000), 5000),
        ([0.0] * 100 + [1e-9, 5.0], 2),
        ([1.5, math.inf, math.nan, None, 1.5], 2),
        ([-(2**63), 2**63 - 1], 2),
        ([2**62, 2**62 + 1], 2),
        ([-1e300, 1e300], 2),
        (pl.Series([0, 255], dtype=pl.UInt8), 2),
    ],
)
def test_a_distribution_accounts_for_every_finite_value(values, shown):
    chart = sharded(3, value=values).distribution("value", "")
    figure = draw([chart])
    assert sum(heights(figure.axes[0])) == shown
    assert figure.encoded("svg")


def test_a_million_supersteps_become_a_few_means():
    steps = pl.DataFrame({"superstep": np.arange(10**6), "^.*$": np.arange(10**6) % 2})
    chart = history.over_supersteps(steps, "", {"active": "^.*$"})
    assert list(chart.lines["active"]) == [0.5] * 400
    assert chart.note == "Means of 2,500 supersteps at a time"


@pytest.mark.parametrize("format", ["png", "svg", "pdf"])
def test_ids_stay_text(awkward, format, tmp_path, caplog):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure = awkward.plot(tmp_path / f"plan.{format}")
        figure.savefig(tmp_path / "again.png", bbox_inches="tight", dpi=30)
    names = [name.get_text() for name in figure.axes[0].get_yticklabels()]
    assert names[3] == r"$\frac{1$ costs $5"
    assert names[5:] == [
        r"bell\x07\x1b[2J\nnext",
        "基礎工事 नींव 🏠",
        f"start{'x' * 13}…{'x' * 14}end",
    ]
    assert not any(text.get_parse_math() for text in figure.findobj(Text))
    assert not caplog.records


@pytest.mark.servers
def test_spark_draws_what_one_machine_draws(spark, house_file):
    here, there = (
        list(sg.max_path(house_file, engine=engine, shards=2).pictures())
        for engine in ("local", "spark")
    )
    assert here == there
