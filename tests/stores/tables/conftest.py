import pytest

from stepgraph.formats.options import ReadOptions
from stepgraph.stores import tables


@pytest.fixture(params=["hbase", "accumulo"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["labelled_hbase", "accumulo"])
def labelled(request):
    """A server that enforces visibility labels."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def read():
    return lambda location, **options: tables.read(location, ReadOptions(**options))
