from pathlib import Path

import pytest

import stepgraph as sg


@pytest.fixture(scope="session")
def house_file():
    return Path(__file__).parents[2] / "examples" / "house.csv"


@pytest.fixture(scope="session")
def house(house_file):
    return sg.max_path(house_file)


@pytest.fixture(scope="session")
def awkward_ids():
    return [
        "<script>document.title='ran'</script>",
        "<img src=x onerror=document.title='ran'>",
        '"></text></svg><h1>&amp;',
        r"$\frac{1$ costs $5",
        "fill: #1c2530",
        "bell\a\x1b[2J\nnext",
        "基礎工事 नींव 🏠",
        "start" + "x" * 5000 + "end",
    ]


@pytest.fixture(scope="session")
def awkward(awkward_ids):
    """A chain of tasks."""
    edges = {"from": awkward_ids[:-1], "to": awkward_ids[1:]}
    return sg.max_path(sg.Graph(edges, {"id": awkward_ids, "weight": [2] * len(awkward_ids)}))
