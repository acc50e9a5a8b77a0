import pytest
from graphs import EDGES, graph

import stepgraph as sg


@pytest.fixture
def run(settings):
    return lambda program, on=None, **more: sg.run(program, on or graph(EDGES), **settings | more)
