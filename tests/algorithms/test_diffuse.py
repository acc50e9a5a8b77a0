from collections import Counter

import pytest
from graphs import SETTINGS, digraphs, graph
from hypothesis import given
from hypothesis import strategies as st

import stepgraph as sg

each_engine = pytest.mark.parametrize("settings", SETTINGS, ids=str)


@each_engine
def test_swapping_and_circling_labels_stop(settings):
    pair = graph([(1, 2)], {"id": [1, 2], "label": ["a", "b"]}, undirected=True)
    ring = graph([(1, 2), (2, 3), (3, 1)], {"id": [1, 2, 3], "Colour": ["a", "b", "c"]})
    for cyclic, period in ((pair, 2), (ring, 3)):
        result = sg.diffuse(cyclic, **settings)
        assert (result.stopped, result.supersteps) == ("oscillating", period)
    assert sg.diffuse(ring, max_supersteps=1, **settings).stopped == "capped"


def test_a_label_called_updated_still_ends():
    result = sg.diffuse(graph([(1, 2)], {"id": [1], "label": ["UPDATED"]}))
    assert (result.stopped, result.table["label"].to_list()) == ("done", ["UPDATED"] * 2)


def test_it_needs_labels():
    with pytest.raises(sg.InputError, match="label, color or colour"):
        sg.diffuse(graph([(1, 2)]))


def simulate(edges, labels, fixed):
    states, counters = [labels], Counter()
    while True:
        now, following = states[-1], []
        counters.update(str(now[a]) for a, *_ in edges if now[a] is not None)
        for vertex, own in enumerate(now):
            votes = Counter()
            for a, b, *weight in edges:
                if b == vertex and now[a] is not None:
                    votes[now[a]] += sum(weight or [1])
            tied = [label for label, count in votes.items() if count == max(votes.values())]
            keeps = not tied or own in tied or (fixed and labels[vertex] is not None)
            following.append(own if keeps else min(tied))
        counters["UPDATED"] += sum(map(lambda a, b: a != b, now, following))
        if following in states:
            return following, "done" if following == now else "oscillating", +counters
        states.append(following)


@each_engine
@pytest.mark.parametrize(
    ("names", "weights"), [(["b", "a", "V"], None), ([10, 9, -1], st.integers(0, 3))]
)
@given(data=st.data(), fixed=st.booleans())
def test_agrees_with_a_simulation(settings, names, weights, data, fixed):
    size, edges = data.draw(digraphs(weights))
    labels = [names[0], *(data.draw(st.sampled_from([None, *names])) for _ in range(size - 1))]
    result = sg.diffuse(
        graph(edges, {"id": list(range(size)), "label": labels}), fixed=fixed, **settings
    )
    found = result.table["label"].to_list(), result.stopped, dict(result.counters)
    assert found == simulate(edges, labels, fixed)
