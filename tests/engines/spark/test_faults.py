"""Executors and drivers that die, Ctrl-C, and what a run leaves behind."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time

import polars as pl
import psutil
import pytest
from servers import spark as cluster

import stepgraph as sg
from stepgraph.cli import status_of

pytestmark = pytest.mark.servers
RING = {"from": range(40), "to": [*range(1, 40), 0]}


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


class Relay(sg.Program):
    """Every message matters to the end, and each superstep is a round."""

    rounds: int

    class State:
        value: int = 1

    Message = int
    combine = sum

    def compute(self, v, messages):
        v.value = (3 * v.value + sum(messages) + (v.id == v.edges[0].other)) % 1009
        v.count("SUM", v.value)
        v.broadcast(v.value + v.superstep)

    def master(self, step):
        if step.superstep == self.rounds:
            step.halt()


def test_a_killed_executor_changes_nothing_and_a_run_leaves_nothing(spark):
    context, shuffles = spark.sparkContext, []

    def files(pattern):
        return {name for _, _, names in os.walk(spark.folder) for name in names if pattern in name}

    def watch(progress):
        shuffles.append(len(files(".data") - before))
        if progress.superstep == 12:
            cluster.executors()[0].kill()

    before, broadcasts = files(".data"), set(os.listdir(context._temp_dir))
    result = sg.run(Relay(rounds=21), RING, engine="spark", shards=2, progress=watch)
    expected = sg.run(Relay(rounds=21), RING)
    assert result.table.equals(expected.table)
    assert result.history.drop("seconds").equals(expected.history.drop("seconds"))
    assert context._jsc.getPersistentRDDs().isEmpty()
    assert shuffles[-1] < max(shuffles), "the lineage is cut, and its files go"
    del result
    gc.collect()
    assert eventually(lambda: set(os.listdir(context._temp_dir)) <= broadcasts)
    # What the killed executor wrote is for the cluster's manager to remove.
    assert eventually(lambda: len(files(".data") - before) <= 6)
    assert spark.range(3).count() == 3


@pytest.mark.parametrize("use", ["head", "to_spark"])
def test_ctrl_c_cancels_the_job(spark, tmp_path, use):
    tracker, begun = spark.sparkContext.statusTracker(), tmp_path / "begun"

    def interrupt():
        eventually(begun.exists)
        os.kill(os.getpid(), signal.SIGINT)

    result = sg.mark_roots(RING, engine="spark")
    stuck = sg.Result.of(result, lambda _: (begun.touch(), time.sleep(60)))
    threading.Thread(target=interrupt).start()
    # PySpark's own handler would cancel every job of the session, whoever began it.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            getattr(stuck, use)()
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert eventually(lambda: not tracker.getActiveJobsIds(), 10)
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()
    assert result.table.height == 40


PROGRAM = """
import os
import time

import stepgraph as sg
from mixing import mixed


class Relay(sg.Program):
    factor: int = 2

    class State:
        value: int = 1

    Message = int

    def compute(self, v, messages):
        v.value = mixed(self.factor * v.value + sum(messages))
        v.count("SUM", v.value)
        v.broadcast(v.value)

    def master(self, step):
        self.factor += 1
        with open("supersteps", "a") as log:
            print(step.superstep, file=log)
        if step.superstep == 1 and os.environ.get("STALL"):
            time.sleep(600)
        if step.superstep == 3:
            step.halt()
"""


def test_a_killed_driver_resumes_from_its_checkpoint(spark, tmp_path, monkeypatch):
    """The first driver starts a session of its own, and has another number of shards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "relay.py").write_text(PROGRAM)
    (tmp_path / "mixing.py").write_text("def mixed(value):\n    return value * 31 % 1009\n")
    pl.DataFrame(RING).write_csv("ring.csv")
    command = ["run", "relay.py", "ring.csv", "--checkpoint", "saved"]
    on_spark = [*command, "--engine", "spark", "-o", "out.csv"]
    environment = os.environ | {"STALL": "1", "SPARK_LOCAL_DIRS": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-m", "stepgraph", *on_spark], env=environment) as first:
        saved = eventually(lambda: [*tmp_path.glob("saved/s*/_SUCCESS")] or first.poll(), 120)
        for process in [*psutil.Process(first.pid).children(recursive=True), first]:
            process.kill()
    assert saved
    assert not (tmp_path / "out.csv").exists()
    (tmp_path / "supersteps").write_text("")
    assert status_of([*on_spark, "--shards", "2"]) == 0
    assert (tmp_path / "supersteps").read_text().split() == ["1", "2", "3"]
    assert not os.listdir("saved")
    assert status_of([*command, "-o", "local.csv"]) == 0
    assert pl.read_csv("out.csv/part-*").equals(pl.read_csv("local.csv"))
