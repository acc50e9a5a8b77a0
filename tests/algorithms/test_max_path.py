import networkx as nx
import polars as pl
import pytest
from graphs import SETTINGS, dags, graph, skewed
from hypothesis import given
from hypothesis import strategies as st

import stepgraph as sg

DIAMOND = [(1, 2), (1, 3), (2, 4), (3, 4)]
each_engine = pytest.mark.parametrize("settings", SETTINGS, ids=str)


def answer(*arguments, **options):
    result = sg.max_path(*arguments, **options)
    return result.total, result.path


def test_triangle(tmp_path):
    (tmp_path / "numbers.txt").write_text("21\n10 13\n45 21 32\n")
    assert answer(tmp_path / "numbers.txt") == (76, [1, 2, 4])


@each_engine
@pytest.mark.parametrize(
    ("edges", "weights", "expected"),
    [
        ([(1, 2), (1, 3), (2, 3), (3, 4)], {1: 1, 2: 10, 3: 1, 4: 0}, (12, [1, 2, 3, 4])),
        (DIAMOND, {1: 5, 2: -10, 3: -1, 4: 0}, (4, [1, 3, 4])),
        ([(1, 2)], {1: 2_000_000_000, 2: 2_000_000_000}, (4_000_000_000, [1, 2])),
        ([("A", "B", 5), ("B", "C", 10), ("A", "C", 40), ("A", "C", 1)], None, (40, ["A", "C"])),
        ([("a", "b", -1), ("b", "c", 5)], None, (4, ["a", "b", "c"])),
        (DIAMOND[::-1], dict.fromkeys([4, 3, 2, 1], 1), (3, [1, 2, 4])),
        (DIAMOND, None, (2, [1, 2, 4])),
        ([(1, 2, 0.5)], {1: 1, 2: 2}, (3.5, [1, 2])),
        ([], None, (None, [])),
    ],
)
def test_small_cases(edges, weights, expected, settings):
    assert answer(graph(edges, weights), **settings) == expected


@each_engine
@pytest.mark.parametrize("lightest", [False, True])
def test_overflow_is_an_error(settings, lightest):
    with pytest.raises(OverflowError, match="overflow"):
        sg.max_path(graph([(1, 2)], {1: 2**62, 2: 2**62}), min=lightest, **settings)


def test_floats_that_overflow_are_an_error_too():
    with pytest.raises(OverflowError, match="overflow"):
        sg.max_path(graph([(1, 2)], {1: 1e308, 2: 1e308}))


def test_a_weight_that_is_not_a_number_names_its_line(tmp_path):
    (tmp_path / "links.csv").write_text("from,to,weight\na,b,1\nb,c,NaN\n")
    with pytest.raises(sg.InputError, match=r"links\.csv, line 3"):
        sg.max_path(tmp_path / "links.csv")


@each_engine
def test_a_cycle_is_named_unless_the_search_misses_it(settings):
    cyclic = graph([("3", "1"), ("1", "2"), ("2", "3"), ("3", "0"), ("3", "b"), ("a", "b")])
    with pytest.raises(sg.CycleError, match="'1' -> '2' -> '3' -> '1'"):
        sg.max_path(cyclic, **settings)
    with pytest.raises(sg.CycleError) as raised:
        sg.max_path(cyclic, source="2", **settings)
    assert raised.value.cycle == ["1", "2", "3"]
    assert answer(cyclic, source="a", slack=True, **settings) == (1, ["a", "b"])


def test_unknown_and_unreachable_ends():
    with pytest.raises(sg.InputError, match="no vertex 9"):
        sg.max_path(graph(DIAMOND), target=9)
    with pytest.raises(sg.InputError, match="no vertex 'x'"):
        sg.max_path(graph(DIAMOND), source="x")
    with pytest.raises(sg.InputError, match="no path"):
        sg.max_path(graph(DIAMOND), source=2, target=3)


def test_task_table(tmp_path):
    tasks = tmp_path / "tasks.csv"
    tasks.write_text("task,duration,predecessors\nA,2,\nB,3,A\nC,1,A\nD,1,B;C\n")
    result = sg.max_path(tasks, slack=True)
    assert (result.total, result.table["slack"].to_list()) == (6, [0, 0, 2, 0])
    tasks.write_text("task,duration,predecessors\nA,2,\nB,3,Aa\n")
    with pytest.raises(sg.InputError, match=r"tasks\.csv, line 3: .*'Aa'"):
        sg.max_path(tasks)


def test_float_slack_is_exactly_zero_on_the_path():
    chain = graph([(n, n + 1) for n in range(50)], {n: 0.1 * (n % 7) for n in range(51)})
    assert sg.max_path(chain, slack=True).table["slack"].to_list() == [0.0] * 51


def every_path(edges, weights, starts):
    """Each path from a start, with its total."""
    paths = [([start], weights[start]) for start in starts]
    for path, total in paths:
        paths += [([*path, b], total + w + weights[b]) for a, b, w in edges if a == path[-1]]
    return paths


@pytest.mark.parametrize("settings", [*SETTINGS, {"threads": 1, "shards": 2}], ids=str)
@given(dags(st.integers(-3, 3)), st.data())
def test_agrees_with_brute_force(settings, dag, data):
    size, edges = dag
    vertices = st.integers(0, size - 1)
    weights = {vertex: data.draw(st.integers(-3, 3)) for vertex in range(size)}
    sources, target = data.draw(st.sets(vertices, max_size=2)), data.draw(st.none() | vertices)
    best_of = data.draw(st.sampled_from([max, min]))
    paths = every_path(edges, weights, sources or set(weights) - {b for _, b, _ in edges})
    ends = set(weights) - {a for a, _, _ in edges} if target is None else {target}
    whole = [(path, total) for path, total in paths if path[-1] in ends]
    options = {"source": sources, "target": target, "min": best_of is min, "slack": True}
    if not whole:
        with pytest.raises(sg.InputError, match="no path"):
            sg.max_path(graph(edges, weights), **options, **settings)
        return
    result = sg.max_path(graph(edges, weights), **options, **settings)
    best = best_of(total for _, total in whole)
    winners = [path for path, total in whole if total == best]
    assert (result.total, result.path) == (best, min(winners, key=lambda p: [*p[::-1], size]))
    for vertex, distance, total, _, slack in result.table.rows():
        assert total == best_of((t for path, t in paths if path[-1] == vertex), default=None)
        assert distance == (None if total is None else total - weights[vertex])
        through = [abs(best - total) for path, total in whole if vertex in path]
        assert slack == min(through, default=None)


def test_a_wide_graph_gives_one_table_for_any_threads_and_shards():
    edges = skewed(60_000, 900_000, acyclic=True)
    wide = graph(edges)
    result = sg.max_path(wide, slack=True, threads=1)
    oracle = nx.DiGraph()
    oracle.add_weighted_edges_from(sorted(edges, key=lambda edge: edge[2]))
    assert result.total == nx.dag_longest_path_length(oracle)
    for settings in ({"threads": 2}, {"threads": 5}, {"shards": 2, "threads": 3}):
        assert sg.max_path(wide, slack=True, **settings).table.equals(result.table)


@pytest.mark.parametrize(
    ("name", "total"),
    [
        ("triangles/p018_triangle.txt", 1074),
        ("triangles/p067_triangle.txt", 7273),
        ("schedules/sparse.csv", 122),
        ("schedules/fpppp.csv", 1062),
        ("schedules/sqrt.csv", 1185),
        ("hadoop-job/input-graph-small", 58),
        ("hadoop-job/input-graph-large", 732506),
    ],
)
def test_published_answers(shared, name, total):
    assert sg.max_path(shared / name).total == total


def test_published_schedules(shared):
    tasks = pl.read_csv(shared / "schedules/instances.csv", infer_schema=False)
    totals = {
        name: sg.max_path(rows.drop("instance")).total
        for (name,), rows in tasks.group_by("instance")
    }
    assert len(totals) == 660
    assert totals == dict(pl.read_csv(shared / "schedules/answers.csv").rows())
