import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from servers.hbase import SERVER
from servers.process import LOOPBACK

from stepgraph.errors import InputError, OutputError
from stepgraph.graph.columns import Columns
from stepgraph.stores import tables
from stepgraph.stores.tables import Layout, Table, Vertex, jvm
from stepgraph.stores.tables.jars import classpath

pytestmark = pytest.mark.servers

WIDTH = 200_000
MISHAPS = {
    "expired scanner": lambda server, table: time.sleep(2 * server.scanner_seconds),
    "split": lambda server, table: server.split(table, "3"),
    "restart": lambda server, table: server.restart(),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_mishap_in_the_middle_of_a_wide_row(server, read, monkeypatch, mishap):
    class Eventful(Layout):
        reads = ("cf",)

        def vertex(self, row, cells):
            if row == b"1":  # known to be whole only once the wide row has begun
                MISHAPS[mishap](server, table)
            rows.append(row)
            return Vertex(int(row), [int(cell.qualifier) for cell in cells if cell.qualifier])

    table, rows = server.create(), []
    edges = [(1, 2), *((2, child) for child in range(20, 20 + WIDTH)), (4, 2)]
    graph = Columns(pl.DataFrame(edges, ["source", "target"], orient="row"))
    tables.write_graph(graph, server.url(table, "edges=cf"))
    server.flush(table)
    monkeypatch.setattr(jvm, "BATCH_BYTES", 100_000)
    assert sorted(read(Table(server.url(table), Eventful)).edges.rows()) == edges
    assert rows.count(b"1") == rows.count(b"2") == 1


def test_a_missing_table(server, read):
    with pytest.raises(InputError, match="/absent: there is no such table"):
        read(server.url("absent", "edges=cf"))
    with pytest.raises(OutputError, match="/absent: there is no such table"):
        tables.check_output(server.url("absent"))


def test_a_missing_family(hbase):
    with pytest.raises(OutputError, match=r"no family 'typo'.* 'cf'"):
        tables.check_output(hbase.url(hbase.create(), "family=typo"))


def test_a_wrong_password_or_instance(accumulo, tmp_path, monkeypatch):
    with pytest.raises(OutputError, match="elsewhere"):
        tables.check_output("accumulo://elsewhere/table")
    settings = accumulo.properties.read_text().replace(accumulo.password, "hunter2")
    (tmp_path / accumulo.properties.name).write_text(settings)
    monkeypatch.setenv("ACCUMULO_CONF_DIR", str(tmp_path))
    with pytest.raises(OutputError, match="check the user and password") as raised:
        tables.check_output(accumulo.url("table"))
    assert "hunter2" not in str(raised.value)


@pytest.fixture
def port():
    """One that refuses connections, and that no other server can take meanwhile."""
    with socket.socket() as held:
        held.bind((LOOPBACK, 0))
        yield held.getsockname()[1]


def test_a_process_gives_up_on_an_unreachable_server(accumulo, port, tmp_path):
    settings = accumulo.properties.read_text().replace(f":{accumulo.port}", f":{port}")
    (tmp_path / accumulo.properties.name).write_text(settings)
    code = "import sys; from stepgraph.stores import tables; tables.check_output(sys.argv[1])"
    environment = os.environ | {"ACCUMULO_CONF_DIR": str(tmp_path)}
    runs = [
        subprocess.Popen([sys.executable, "-c", code, url], env=environment, stderr=subprocess.PIPE)
        for url in (f"hbase://{LOOPBACK}:{port}/table", accumulo.url("table"))
    ]
    errors = [run.communicate(timeout=60)[1] for run in runs]
    assert all(b"/table: no answer in 20 s" in error for error in errors)


def test_a_users_own_installation_supplies_the_jars_and_settings(hbase, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib").mkdir()
    for jar in map(Path, classpath(*SERVER).split(os.pathsep)):
        (tmp_path / "lib" / jar.name).symlink_to(jar)
    launcher = tmp_path / "bin" / "hbase"
    launcher.write_text(f'#!/bin/sh\necho "{hbase.folder}:{tmp_path}/lib/*"\n')
    launcher.chmod(0o755)
    table = hbase.create()
    code = (
        "import polars, sys; from stepgraph.stores import tables\n"
        "tables.write_table(polars.DataFrame({'id': 1, 'x': 2}), sys.argv[1])"
    )
    command = [sys.executable, "-c", code, f"hbase:///{table}"]
    subprocess.run(command, env=os.environ | {"HBASE_HOME": str(tmp_path)}, check=True)
    assert hbase.rows(table) == {"1": {"stepgraph:x": "2"}}
