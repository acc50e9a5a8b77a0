"""What is drawn of a best path."""

import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_hex

import stepgraph as sg
from stepgraph.report import charts
from stepgraph.report.palette import CRITICAL


def leading(result):
    return next(iter(result.pictures()))[0]


def spans(axes, kind):
    names = [name.get_text() for name in axes.get_yticklabels()]
    return {
        names[round(bar.get_center()[1])]: (bar.get_x(), bar.get_width(), to_hex(bar.get_fc()))
        for bar in axes.patches
        if bar.get_gid() == kind
    }


def generated(folder, kind, size, **options):
    sg.generate(kind, folder / "graph.parquet", size=size, **options)
    return sg.read(folder / "graph.parquet")


def test_a_task_table_gets_a_gantt_chart_with_slack_that_was_not_asked_for(house):
    (axes,) = house.plot().axes
    tasks, slack = spans(axes, "task"), spans(axes, "slack")
    assert tasks["Framing"][:2] == (22, 12)
    assert [name for name, bar in tasks.items() if bar[2] == CRITICAL] == house.path
    assert slack["Drains"][:2] == (17, 22)
    assert slack.keys() == tasks.keys() - set(house.path)
    assert "slack" not in house.table.columns


def test_numbered_tasks_are_shown_with_their_names():
    tasks = {
        "ID": [1, 2],
        "Task Name": ["Dig", None],
        "duration": [3, 1],
        "predecessors": [None, 1],
    }
    assert list(spans(sg.max_path(tasks).plot().axes[0], "task")) == ["1  Dig", "2"]


def test_a_milestone_is_a_mark_and_tasks_off_the_way_to_the_target_have_no_slack():
    tasks = {"task": [*"abc"], "duration": [3, 0, 1], "predecessors": [None, "a", "a"]}
    result = sg.max_path(tasks, target="b")
    marks = [line for line in result.plot().axes[0].lines if line.get_gid() == "milestone"]
    assert [mark.get_xdata()[0] for mark in marks] == [3]
    assert {task.id: task.slack for task in leading(result).tasks} == {"a": 0, "b": 0, "c": None}


def test_a_large_task_table_shows_the_tasks_with_least_slack():
    count = 500
    tasks = {
        "task": range(count),
        "duration": range(1, count + 1),
        "predecessors": [[], *[[0]] * (count - 1)],
    }
    chart = leading(sg.max_path(pl.DataFrame(tasks)))
    assert {task.id for task in chart.tasks} == {0, *range(count - 39, count)}
    assert "40 of 500 tasks" in chart.note


def test_a_long_schedule_shows_its_longest_critical_tasks_and_its_exact_total():
    nodes = {"id": range(100), "weight": [task + 0.125 for task in range(100)]}
    chart = leading(sg.max_path({"from": range(99), "to": range(1, 100)}, nodes=nodes))
    assert [task.id for task in chart.tasks] == [*range(60, 100)]
    assert chart.title == "Critical path: 4,962.5"


def test_a_small_triangle_has_its_numbers_in_cells(tmp_path):
    (file := tmp_path / "triangle.txt").write_text("3\n7 4\n2 4 6\n8 5 9 3\n")
    texts = sg.max_path(file).plot().axes[0].texts
    assert "".join(text.get_text() for text in texts) == "3742468593"
    assert [text.get_text() for text in texts if text.get_weight() == "bold"] == [*"3749"]


def test_a_graph_with_a_triangles_counts_but_other_edges_is_not_drawn_as_one():
    graph = sg.Graph({"from": [1, 2], "to": [2, 3]}, {"id": [1, 2, 3], "weight": [1, 1, 1]})
    assert isinstance(leading(sg.max_path(graph)), charts.Gantt)


def test_a_large_triangle_is_a_raster_whose_least_slack_lies_under_the_path(tmp_path):
    result = sg.max_path(generated(tmp_path, "triangle", 450))
    (axes, *_) = result.plot().axes
    raster, (across, down) = axes.images[0].get_array(), axes.lines[-1].get_data()
    assert raster.shape == (300, 600)
    assert raster.mask[0, 0]
    assert len(down) == 450
    assert not raster[down * 300 // 450, ((2 * across + 449) * 300 // 450).astype(int)].any()


def test_a_small_dag_is_drawn_in_layers_with_its_path_picked_out():
    result = sg.max_path({"from": [*"ABAA"], "to": [*"BCCB"], "weight": [5, 10, 12, 1]})
    chart = leading(result)
    assert {vertex: layer for vertex, (layer, _) in chart.places.items()} == {
        "A": 0,
        "B": 1,
        "C": 2,
    }
    long_way = next(route for route in chart.routes if route.weight == 12)
    assert long_way.points[1] != chart.places["B"]
    texts = result.plot().axes[0].texts
    assert {text.get_text() for text in texts if text.get_color() == CRITICAL} == {"5", "10"}


def test_a_cycle_out_of_the_sources_reach_is_left_out():
    chart = leading(sg.max_path({"from": [*"ACD"], "to": [*"BDC"]}, source="A"))
    assert chart.places.keys() == {"A", "B"}
    assert "2 out of reach" in chart.note


def test_a_dense_dag_keeps_only_the_best_edge_into_each_vertex():
    sources, targets = np.triu_indices(12, 1)
    chart = leading(sg.max_path({"from": sources, "to": targets}))
    assert sorted(route[:2] for route in chart.routes) == [(at, at + 1) for at in range(11)]


@pytest.mark.parametrize("length", [2, 5000])
def test_a_large_graph_gets_a_summary(length):
    edges = {
        "from": [*range(length), *[-1] * 200],
        "to": [*range(1, length + 1), *range(-300, -100)],
    }
    path, slack = sg.max_path(edges).plot().axes
    if length == 2:
        assert [bar.get_width() for bar in path.patches] == [0, 1, 1]
    else:
        assert path.lines[0].get_xydata().shape == (1000, 2)
        assert path.lines[0].get_ydata()[-1] == length
    assert slack.patches[-1].get_height() == 201
