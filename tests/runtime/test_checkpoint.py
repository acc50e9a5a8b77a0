"""Runs that are stopped, by a cap or by `kill -9`, and resumed."""

import json
import random
import subprocess
import sys
import time

import numpy as np
import pytest
from graphs import graph, skewed

import stepgraph as sg

SLOW = """
import numpy as np
import stepgraph as sg

def dawdle(v):
    for _ in range(8000):
        v.noise = v.noise * np.uint64(6364136223846793005) + 1
        v.noise ^= v.noise >> 31

class Synchronous(sg.Program):
    class State:
        noise: np.uint64 = np.uint64(1)
        total: float = 0.1
        seen: set[sg.Id] = set()

    class Totals:
        all: float = sg.Sum

    Message = tuple[float, sg.Id]

    def compute(self, v, messages):
        dawdle(v)
        for share, sender in messages:
            v.total += share / 3
            v.seen.add(sender)
        self.carry_on(v)

    def carry_on(self, v):
        v.add("all", v.total)
        v.total += 1 / (1 + v.totals.all)
        if v.superstep < 40 and v.out_degree % 7 == v.superstep % 7:
            v.broadcast((v.total, v.id))
        v.vote_to_halt()

class Topological(Synchronous):
    schedule = "topological"

    def carry_on(self, v):
        dawdle(v), dawdle(v), dawdle(v)
        v.broadcast((v.total, v.id))

class Monotone(sg.Program):
    class State:
        noise: np.uint64 = np.uint64(1)
        least: int = 0

    schedule = "monotone"
    Message = int
    combine = min

    def along(self, message, edge):
        return message - edge.weight % 3

    def compute(self, v, messages):
        dawdle(v)
        v.noise = np.uint64(1)
        v.least = min(messages, default=0)
        if v.least > -40:
            v.broadcast(v.least)
"""


@pytest.fixture(scope="module")
def dag(tmp_path_factory):
    path = tmp_path_factory.mktemp("dag") / "dag.parquet"
    sg.generate("dag", path, size=12_000, depth=60)
    return path


@pytest.mark.parametrize("name", ["Synchronous", "Topological", "Monotone"])
def test_a_run_killed_at_random_moments_gives_the_identical_table(dag, tmp_path, name):
    (tmp_path / "slow.py").write_text(SLOW)
    saved, moments = tmp_path / "saved", random.Random(name)
    command = [sys.executable, "-m", "stepgraph", "run", f"{tmp_path}/slow.py:{name}", dag, "-o"]
    subprocess.run([*command, tmp_path / "whole.csv"], check=True, capture_output=True)
    command += [tmp_path / "resumed.csv", "--checkpoint", saved]
    saved.mkdir()
    (saved / "notes.txt").write_text("mine")
    kills = 0
    for _ in range(3):
        before = set(saved.glob("stepgraph-*"))
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None and set(saved.glob("stepgraph-*")) <= before:
            time.sleep(0.002)
        time.sleep(moments.random() / 20)
        process.kill()
        if process.wait() == 0 or (tmp_path / "resumed.csv").exists():
            break
        kills += 1
    else:
        subprocess.run(command, check=True, capture_output=True)
        assert [path.name for path in saved.iterdir()] == ["notes.txt"]
    assert kills
    assert (tmp_path / "resumed.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


class Walk(sg.Program):
    stride: int = 1
    phase: str = "even"

    class State:
        trail: list[int] = []

    class Row:
        heard: int

    Message = list[int]

    def compute(self, v, messages):
        v.count(self.phase)
        v.trail.append(sum([sum(trail) for trail in messages]) % 97 + self.stride)
        v.emit(v.trail[-1])
        v.broadcast(v.trail)

    def master(self, step):
        self.log = [*getattr(self, "log", []), (step.superstep, {1.5})]
        self.phase = "odd" if len(self.log) % 2 else "even"
        if len(self.log) == 6:
            step.halt()


class Other(Walk):
    def compute(self, v, messages):
        v.vote_to_halt()


EDGES = skewed(300, 4000)


@pytest.fixture
def saved(tmp_path):
    assert sg.run(Walk(), graph(EDGES), checkpoint=tmp_path, max_supersteps=3).stopped == "capped"
    (folder,) = tmp_path.iterdir()
    return folder


def test_it_resumes_with_other_shards_and_rows_in_another_order(saved):
    steps = []
    options = {"checkpoint": saved.parent, "progress": lambda now: steps.append(now.superstep)}
    sg.run(Walk(), graph(EDGES[::-1]), shards=3, max_supersteps=4, **options)
    resumed, whole = sg.run(Walk(), graph(EDGES), shards=2, **options), sg.run(Walk(), graph(EDGES))
    assert sorted(set(steps) - {None}) == [4, 5, 6]
    assert resumed.table.equals(whole.table)
    assert resumed.history.drop("seconds").equals(whole.history.drop("seconds"))
    assert not any(saved.parent.iterdir())


def test_another_run_s_checkpoint_is_refused(saved):
    changed = [(*EDGES[0][:2], 99), *EDGES[1:]]
    for program, edges, what in [
        (Walk(), changed, "graph"),
        (Other(), EDGES, "program"),
        (Walk(stride=2), EDGES, "set of parameters"),
    ]:
        with pytest.raises(sg.InputError, match=f"from another {what}"):
            sg.run(program, graph(edges), checkpoint=saved.parent)
    assert saved.exists()


@pytest.mark.parametrize("name", ["run.json", "history.npz", "shard-00000.npz"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda old: old[: len(old) // 2],
        lambda old: old.replace(b"3", b"2", 9).replace(b"\1", b"\2"),
    ],
)
def test_damage_is_noticed(saved, name, damage):
    (saved / name).write_bytes(damage((saved / name).read_bytes()))
    with pytest.raises(sg.InputError, match="damaged"):
        sg.run(Walk(), graph(EDGES), checkpoint=saved.parent)


def test_it_has_a_version_and_no_pickles(saved):
    stored = json.loads((saved / "run.json").read_text())
    for file in saved.glob("*.npz"):
        assert all(
            not array.dtype.hasobject for array in np.load(file, allow_pickle=False).values()
        )
    (saved / "run.json").write_text(json.dumps(stored | {"version": stored["version"] + 1}))
    with pytest.raises(sg.InputError, match="newer stepgraph"):
        sg.run(Walk(), graph(EDGES), checkpoint=saved.parent)


@pytest.mark.parametrize("size", [300, 30_000])
def test_messages_that_vertices_have_yet_to_fetch_are_saved(tmp_path, size):
    dense = graph(skewed(size, 12 * size))
    sg.pagerank(dense, iterations=6, checkpoint=tmp_path, max_supersteps=1)
    sg.pagerank(dense, iterations=6, checkpoint=tmp_path, max_supersteps=4)
    resumed = sg.pagerank(dense, iterations=6, checkpoint=tmp_path)
    assert resumed.table.equals(sg.pagerank(dense, iterations=6).table)
