import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import stepgraph as sg
from stepgraph.cli import status_of
from stepgraph.cli.commands import stepgraph

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMAND = [sys.executable, "-m", "stepgraph"]


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("links.csv").write_text("from,to,weight\nA,B,5\nB,C,10\nA,C,40\n")

    def run(line):
        status = status_of(line.split())
        return status, *capfd.readouterr()

    return run


def test_the_answer_for_a_person(cli):
    status, out, err = cli("max-path links.csv")
    read, *answer = out.splitlines()
    assert (status, err, answer) == (0, "", ["total: 40", "path: A -> C"])
    assert read.startswith("Read 3 vertices and 3 edges (CSV")
    assert read.endswith("directed; edge weights)")


def test_json(cli):
    found = json.loads(cli("max-path links.csv --min --source A --target C --json")[1])
    assert (found["total"], found["path"], found["stopped"]) == (15, ["A", "B", "C"], "done")
    assert {"vertices", "edges", "supersteps", "counters"} < found.keys()
    assert list(found["seconds"]) == ["read", "compile", "run", "write"]


@pytest.mark.parametrize(
    ("command", "header"),
    [
        ("max-path --slack", "id,distance,total,previous,slack"),
        ("roots --paths", "id,root,depth,path"),
        ("mark-roots", "id,is_root"),
        ("bfs --source A", "id,depth"),
        ("shortest-paths --source A", "id,distance,previous"),
        ("pagerank --iterations 2 --damping 0.5", "id,rank"),
        ("components --strong", "id,component"),
        ("communities --iterations 1", "id,label"),
        ("triangles", "id,triangles,clustering"),
        (f"run {EXAMPLES}/distances.py:Distances -p source=A", "id,distance"),
    ],
)
def test_standard_output_has_the_table_alone(cli, command, header):
    status, out, _ = cli(f"{command} links.csv -o -")
    assert (status, out.splitlines()[0], len(out.splitlines())) == (0, header, 4)


def test_outputs_are_never_replaced_unasked(cli):
    assert cli("bfs links.csv --source A -o out.parquet")[0] == 0
    assert "--overwrite" in cli("bfs missing.csv --source B -o out.parquet")[2]
    assert cli("bfs links.csv --source Z -o out.parquet --overwrite")[0] == 1
    assert pl.read_parquet("out.parquet")["depth"].to_list() == [0, 1, 1]
    assert "replace the input" in cli("bfs links.csv --source A -o links.csv --overwrite")[2]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("max-path missing.csv -o out.csv", 1, "missing.csv does not exist"),
        ("max-path links.csv --undirected -o out.csv", 1, "cycle: 'A' -> 'B' -> 'A'"),
        ("max-path links.csv --max-supersteps 2", 1, "no supersteps"),
        ("max-path links.csv --weight-column cost", 1, "cost"),
        ("max-path links.csv -o out.mtx", 1, "not a table"),
        ("pagerank links.csv --keep-iterations", 1, "needs an output"),
        (f"run {EXAMPLES}/distances.py links.csv", 1, "-p source=VALUE"),
        (
            f"run {EXAMPLES}/pagerank.py links.csv -p iterations=many",
            1,
            "'many' is not a value of type int",
        ),
        (f"run {EXAMPLES}/pagerank.py links.csv -p rounds=2", 1, "It has: iterations"),
        (f"run {EXAMPLES}/pagerank.py:Rank links.csv", 1, "It has: PageRank"),
        ("bfs links.csv", 2, "--source"),
        ("bfs links.csv --source A --threads 0", 2, "--threads"),
        ("bfs links.csv --source A --json -o -", 2, "standard output"),
    ],
)
def test_one_clear_error_and_no_output(cli, line, status, words):
    found, out, err = cli(line)
    assert (found, out, os.listdir()) == (status, "", ["links.csv"])
    assert words in err
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = (", "line 1: '(' was never closed"),
        ("\n1 / 0", "line 2, in <module>: division by zero"),
    ],
)
def test_a_fault_in_plain_python_names_its_line(cli, source, words):
    Path("job.py").write_text(source)
    assert f"job.py, {words}" in cli("run job.py links.csv")[2]


def test_a_capped_run_writes_its_state_and_each_iteration(cli):
    for cap in (3, 2):
        options = f"--max-supersteps {cap} -o ranks.csv --keep-iterations --overwrite"
        assert cli(f"pagerank links.csv {options}")[0] == 3
    assert sorted(os.listdir("ranks.csv_iterations")) == ["0", "1"]
    assert (
        Path("ranks.csv_iterations/1/part-00000.csv").read_text() == Path("ranks.csv").read_text()
    )


def test_ids_cannot_drive_the_terminal_and_long_paths_are_elided(cli):
    ids = [f"\x1b[2J{n:02}" for n in range(50)]
    pl.DataFrame({"from": ids[:-1], "to": ids[1:]}).write_parquet("odd.parquet")
    for command in ("max-path", "bfs --source " + ids[0], "bfs --source \x1b"):
        assert "\x1b" not in "".join(cli(f"{command} odd.parquet")[1:])
    assert "(30 more)" in cli("max-path odd.parquet")[1]


@pytest.mark.parametrize("kind", ["triangle", "dag", "forest", "kron", "grid", "chain", "hub"])
def test_generate_is_seeded(cli, kind):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert cli(f"generate {kind} --size 9 --seed {seed} -o {name}.csv")[0] == 0
    first, again, other = (Path(f"{name}.csv").read_text() for name in "abc")
    assert first == again
    assert (first == other) == (kind == "chain")
    assert json.loads(cli("info a.csv --json")[1])["cycle"] == (kind in ("kron", "grid"))


def test_help_has_examples_and_loads_nothing_heavy(cli):
    assert cli("--version")[1] == f"stepgraph {sg.__version__}\n"
    for name in stepgraph.commands:
        assert f"Example: stepgraph {name}" in cli(f"{name} --help")[1]
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "run", "--help"],
        capture_output=True,
        text=True,
    )
    assert imports.returncode == 0
    assert not {"numpy", "polars", "numba"} & set(imports.stderr.split())


ENDLESS = """
import stepgraph as sg

class Endless(sg.Program):
    spin: bool

    class State:
        count: int = 0

    def compute(self, v, messages):
        while self.spin and v.superstep > 0:
            v.count = (v.count * 5 + 1) % 1000

    def master(self, step):
        if step.superstep == 0:
            print("running", flush=True)
"""


@pytest.mark.parametrize(("size", "spin"), [(3, True), (200_000, True), (200_000, False)])
def test_ctrl_c_stops_even_an_endless_loop(cli, size, spin):
    Path("endless.py").write_text(ENDLESS)
    sg.generate("chain", "chain.csv", size=size)
    line = f"run endless.py chain.csv -p spin={spin} -o out.csv"
    with subprocess.Popen(
        [*COMMAND, *line.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout.readline() == "running\n"
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    assert not Path("out.csv").exists()


def test_progress_shows_on_a_terminal(cli):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    run = subprocess.Popen(
        [*COMMAND, "pagerank", "links.csv", "--iterations", "3000000"],
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        env=environment,
    )
    os.close(terminal)
    shown = b""
    while b"superstep" not in shown:
        shown += os.read(screen, 4096)
    run.kill()
    run.wait()
    assert b"Running" in shown


def test_a_reader_that_goes_away_is_no_error_to_print(tmp_path):
    sg.generate("forest", tmp_path / "forest.csv", size=100_000)
    command = [*COMMAND, "roots", tmp_path / "forest.csv", "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"id,root,depth\n"
        process.stdout.close()
        assert process.stderr.read() == b""
