import pytest

from stepgraph.formats import integers, text
from stepgraph.formats.options import ReadOptions
from stepgraph.stores.reading import read


@pytest.fixture
def load(tmp_path):
    """Read text or bytes as a file of some name, and perhaps a node table too."""

    def saved(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    def load(content, name="graph.txt", nodes=None, **options):
        nodes = None if nodes is None else saved("nodes.csv", nodes)
        return read(saved(name, content), nodes, ReadOptions(**options))

    return load


@pytest.fixture
def small_blocks(monkeypatch):
    """Blocks of a few lines, so that a small file shows what happens between those of a large."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    monkeypatch.setattr(integers, "_WORTH_COMPILING", 1)
