import pytest
from servers.accumulo import accumulo  # noqa: F401
from servers.hbase import hbase, labelled_hbase  # noqa: F401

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
