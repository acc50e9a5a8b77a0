"""The session that stepgraph starts by itself."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.servers

SCRIPT = """
import os
from pathlib import Path

import stepgraph as sg

result = sg.mark_roots({"from": [1], "to": [2]}, master="local[1]")
scratch = Path(os.environ["TMPDIR"])
holders = {scratch / file.relative_to(scratch).parts[0] for file in scratch.rglob("shuffle_*")}
print([oct(folder.stat().st_mode & 0o777) for folder in holders])
"""


def test_no_other_user_can_read_its_shuffle_files_and_they_go(tmp_path):
    scratch = tmp_path / "with a space"
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert run.stdout == "['0o700']\n", run.stderr
    assert os.listdir(scratch) == []
