"""The live line of progress."""

import io

import pytest
from rich.console import Console, Group

import stepgraph as sg
from stepgraph.report.terminal import Line, display


def shown(progress, width=80):
    line, console = Line(), Console(file=io.StringIO(), width=width)
    line.note(progress)
    console.print(Group(line))
    return console.file.getvalue()


@pytest.mark.parametrize(
    ("progress", "ending"),
    [
        (None, "Starting"),
        (sg.Progress("reading", 50_000_000, 200_000_000), "━━━━──────────── 25%  50 MB"),
        (sg.Progress("reading", 7_000_000), "Reading  7 MB"),
        (sg.Progress("running", superstep=1200, active=3), "superstep 1,200  3 active"),
        (sg.Progress("running", counters={"[red]\x1b": 2}), r"[red]\x1b 2"),
    ],
)
def test_the_line_says_how_far_the_job_has_come(progress, ending):
    assert shown(progress).endswith(f"{ending}\n")


def test_a_narrow_terminal_keeps_one_line_with_the_programs_own_counter():
    counters = {f"Label {index}": index for index in range(12)} | {"UPDATED": 5}
    (line,) = shown(sg.Progress("running", superstep=3, counters=counters), 50).splitlines()
    assert "superstep 3  UPDATED 5" in line
    assert line.endswith("…")


def test_diffusion_shows_each_phase_and_its_counters_as_it_goes(tmp_path):
    (edges := tmp_path / "edges.csv").write_text("from,to\n1,2\n2,3\n")
    seen = []
    nodes = {"id": [1], "label": ["red"]}
    sg.diffuse(edges, nodes=nodes, output=tmp_path / "out.csv", progress=seen.append)
    text = "".join(map(shown, seen))
    order = ["Reading", "Numbering", "UPDATED 1  red 1", "UPDATED 1  red 2", "Writing"]
    assert sorted(order, key=text.index) == order


def test_nothing_is_shown_where_no_one_is_watching(capsys):
    with display() as progress:
        assert progress is None
    assert capsys.readouterr().err == ""
