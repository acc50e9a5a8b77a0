"""The disk cache, seen from separate processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from graphs import graph

import stepgraph as sg

SCRIPT = """
import sys
import stepgraph as sg
import beside

BONUS = 100

def helper(x):
    return x + 10

class Job(sg.Program):
    extra: int

    class State:
        value: int = 0

    def compute(self, v, messages):
        v.value = helper(1) + BONUS + beside.far() + self.extra
        v.vote_to_halt()

result = sg.run(Job(extra=int(sys.argv[1])), {"from": [1], "to": [2]})
print(result.table["value"][0], "numba" in sys.modules)
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    (tmp_path / "beside.py").write_text("FAR = 1000\ndef far():\n    return FAR\n")
    variables = {"STEPGRAPH_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def started(extra=0, **more):
        command = [sys.executable, tmp_path / "job.py", str(extra)]
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | variables | more
        )

    return started


def said(process):
    return process.communicate()[0].strip()


def test_it_is_shared_never_stale_and_survives_damage(start, tmp_path):
    assert {said(each).split()[0] for each in [start(), start(), start()]} == {"1111"}
    assert said(start(extra=5)) == "1116 False"
    for file, old, new, expected in [
        ("job.py", "helper(1)", "helper(2)", 1112),
        ("job.py", "x + 10", "x + 20", 1122),
        ("job.py", "BONUS = 100", "BONUS = 200", 1222),
        ("beside.py", "FAR = 1000", "FAR = 2000", 2222),
    ]:
        (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
        assert said(start()) == f"{expected} True"
    for index, kernel in enumerate((tmp_path / "cache/kernels").iterdir()):
        content = kernel.read_bytes()
        kernel.write_bytes(content[:-99] if index % 2 else content[:-99] + b"\xcc" * 99)
    assert said(start()) == "2222 True"
    assert said(start()) == "2222 False"


def test_nothing_is_written_in_the_install_and_a_cache_is_not_needed(start, tmp_path):
    install = tmp_path / "site/stepgraph"
    shutil.copytree(Path(sg.__file__).parent, install, ignore=shutil.ignore_patterns("__pycache__"))
    before = sorted(install.rglob("*"))
    unwritable = str(tmp_path / "job.py/cache")
    assert (
        said(start(PYTHONPATH=str(install.parent), STEPGRAPH_CACHE_DIR=unwritable)) == "1111 True"
    )
    assert sorted(install.rglob("*")) == before


CELL = """
class Cell(sg.Program):
    class State:
        value: float = 0.0

    def compute(self, v, messages):
        v.value = Settings.scale * TABLE[1] + STEPS[0] + closed()
        v.vote_to_halt()
"""


def test_a_notebook_cell_sees_each_change_to_what_it_reads():
    inner = 0

    class Settings:
        scale = 1

    cells = {
        "sg": sg,
        "Settings": Settings,
        "TABLE": np.array([0, 1]),
        "STEPS": [0],
        "closed": lambda: inner,
    }
    exec(CELL, cells)

    def value():
        return sg.run(cells["Cell"](), graph([(1, 2)])).table["value"][0]

    assert value() == 1
    Settings.scale = 2
    assert value() == 2
    cells["TABLE"][1] = 3
    assert value() == 6
    cells["STEPS"][0] = 10
    assert value() == 16
    inner = 0.5
    assert value() == 16.5
    exec(CELL.replace("+ closed", "- closed"), cells)
    assert value() == 15.5
