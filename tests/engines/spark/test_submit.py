"""A script with a module of its own and a side file, through spark-submit."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from servers import spark as cluster

SCRIPT = """
import numpy as np
from pyspark import SparkContext

import stepgraph as sg
from tolls import charged


class Fares(sg.Program):
    rates: sg.Files

    class State:
        fare: int = 0

    schedule = "topological"
    Message = int
    combine = max

    def setup(self):
        self.table = np.loadtxt(self.rates, int)

    def compute(self, v, fares):
        v.fare = charged(max(fares, default=0), self.table[v.out_degree])
        v.broadcast(v.fare)


sg.run(Fares(rates="rates.txt"), "roads.csv", engine="spark", shards=2, output="fares.csv")
print(SparkContext.getOrCreate().applicationId)
"""


def submit(folder, settings, environment):
    """Run the script, check its answer, and return what it printed: the application's id."""
    (folder / "fares.py").write_text(SCRIPT)
    (folder / "tolls.py").write_text("def charged(fare, rate):\n    return 2 * fare + rate\n")
    (folder / "rates.txt").write_text("1 10 100")
    (folder / "roads.csv").write_text("from,to\na,b\na,d\nb,c\nc,d\n")
    options = [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
    run = subprocess.run(
        [Path(sys.executable).with_name("spark-submit"), *options, "fares.py"],
        cwd=folder,
        env=os.environ | cluster.ENVIRONMENT | environment,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert run.returncode == 0, run.stdout + run.stderr[-6000:]
    fares = pl.read_csv(folder / "fares.csv/part-*").rows()
    assert fares == [("a", 100), ("b", 210), ("c", 430), ("d", 861)]
    return run.stdout


@pytest.mark.servers
def test_on_this_machine(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    settings = cluster.SETTINGS | cluster.QUICK_START | {"spark.master": "local[1]"}
    assert "local-" in submit(tmp_path, settings, {"SPARK_LOCAL_DIRS": str(scratch)})
    assert not os.listdir(scratch)


@pytest.mark.yarn
def test_on_yarn(yarn, tmp_path):
    assert "application_" in submit(tmp_path, cluster.SETTINGS | yarn.settings, yarn.environment)
