import json
import os

import polars as pl
import pytest

import stepgraph as sg
from stepgraph.cli import status_of
from stepgraph.errors import ClusterError

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("spark")]
CHAIN = {"from": range(9), "to": range(1, 10)}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_parts_and_iterations_from_the_command_line(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(CHAIN).write_csv("chain.csv")
    command = "mark-roots chain.csv --engine spark --shards 2 -o marks.csv --keep-iterations --json"
    assert status_of(command.split()) == 0
    assert json.loads(capfd.readouterr().out)["roots"] == 1
    for folder in ("marks.csv", "marks.csv_iterations/1"):
        assert names(tmp_path / folder) == ["_SUCCESS", "part-00000.csv", "part-00001.csv"]
        assert pl.read_csv(f"{folder}/part-*").rows() == [(id, id == 0) for id in range(10)]
    assert status_of(command.split()) == 1
    assert "already exists" in capfd.readouterr().err
    assert status_of(["info", "chain.csv", "--master", "local[7]"]) == 1
    assert "another master" in capfd.readouterr().err


def test_a_task_that_dies_while_writing_runs_again(tmp_path, capfd):
    from pyspark import TaskContext

    def dying_once(table):
        if TaskContext.get().attemptNumber() == TaskContext.get().partitionId() == 0:
            os._exit(1)
        return table

    result = sg.mark_roots(CHAIN, engine="spark", shards=2)
    sg.Result.of(result, dying_once).write(tmp_path / "marks.parquet", parts=3)
    assert len(names(tmp_path / "marks.parquet")) == 4
    assert pl.read_parquet(tmp_path / "marks.parquet/part-*").equals(result.table)
    with pytest.raises(ClusterError, match="Spark gave up: ZeroDivisionError"):
        sg.Result.of(result, lambda table: 1 / 0).write(tmp_path / "never.csv")
    assert names(tmp_path) == ["marks.parquet"]
    capfd.readouterr()
    result.write("-")
    assert capfd.readouterr().out == result.table.write_csv()
