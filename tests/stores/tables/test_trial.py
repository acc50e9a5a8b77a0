"""The manual's command that starts a server for a trial."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import stepgraph as sg

pytestmark = pytest.mark.servers


@pytest.mark.parametrize("name", ["hbase", "accumulo"])
def test_it_serves_until_ctrl_c_and_leaves_nothing(name, tmp_path, monkeypatch):
    with subprocess.Popen(
        [sys.executable, "-m", "servers", name],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
    ) as trial:
        try:
            printed = itertools.takewhile(lambda line: not line.startswith("Ready"), trial.stdout)
            *exports, graph, marks = map(str.strip, printed)
            for export in exports:
                monkeypatch.setenv(*export.removeprefix("export ").split("=", 1))
            daemons = psutil.Process(trial.pid).children(recursive=True)
            sg.convert({"from": ["a"], "to": ["b"]}, f"{graph}?children=cf:children")
            sg.mark_roots(f"{graph}?children=cf:children", output=marks)
            stored = sg.read(f"{marks}?columns=stepgraph:is_root").nodes
        finally:
            trial.send_signal(signal.SIGINT)
    assert stored.cast(str).rows() == [("a", "true"), ("b", "false")]
    assert (trial.returncode, os.listdir(tmp_path)) == (0, [])
    assert [daemon.is_running() for daemon in daemons] == [False] * 3
