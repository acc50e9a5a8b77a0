"""Where pictures and pages may be written, and what is refused before any work."""

import subprocess
import sys
from dataclasses import replace

import pytest

import stepgraph as sg
from stepgraph.cli import status_of


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("new/a.pdf", b"%PDF")]
)
def test_the_suffix_chooses_the_format(house_file, tmp_path, name, start):
    assert status_of(["max-path", str(house_file), "--plot", name]) == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plot": "old.svg"}, "already exists"),
        ({"report": "old.html"}, "already exists"),
        ({"plot": "a.gif"}, "ends in .png or .svg or .pdf"),
        ({"report": "-"}, "ends in .html"),
        ({"plot": "old.svg", "nodes": "old.svg", "overwrite": True}, "would replace the input"),
        ({"plot": "a.svg", "output": "./a.svg"}, "--plot and --output would both write"),
        ({"report": "out/a.html", "output": "out", "parts": 2}, "--report and --output"),
        ({"report": "old.svg/a.html"}, "cannot be written"),
    ],
)
def test_refusals_come_before_the_input_is_read(tmp_path, options, message):
    for name in ("old.svg", "old.html"):
        (tmp_path / name).write_text("old")
    with pytest.raises(sg.OutputError, match=message):
        sg.max_path("absent.csv", **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old", "old"]


def test_a_file_is_replaced_only_on_request_and_only_by_a_whole_one(house, tmp_path, monkeypatch):
    (page := tmp_path / "run.html").write_text("old")
    with pytest.raises(sg.OutputError, match="already exists"):
        house.report(page)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", lambda _: open(tmp_path))  # noqa: SIM115
        with pytest.raises(sg.OutputError, match="cannot be written"):
            house.report(page, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    house.report(page, overwrite=True)
    assert page.read_text().endswith("</html>")


@pytest.mark.parametrize(("kind", "name"), [("plot", "a.svg"), ("report", "a.html")])
def test_labelled_data_goes_to_a_file_only_on_request(house_file, tmp_path, kind, name):
    graph = sg.read(house_file)
    graph._stored.profile = replace(graph._stored.profile, labels=frozenset({"secret"}))
    with pytest.raises(sg.OutputError, match="visibility labels"):
        sg.mark_roots(graph, **{kind: name})
    with pytest.raises(sg.OutputError, match="visibility labels"):
        getattr(sg.mark_roots(graph), kind)(name)
    assert not list(tmp_path.iterdir())
    sg.mark_roots(graph, drop_labels=True, **{kind: name})
    assert (tmp_path / name).exists()


def test_without_the_extra_a_plot_is_refused_and_a_page_has_no_pictures(
    house, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for attempt in (house.plot, lambda: sg.max_path("absent.csv", plot="a.png")):
        with pytest.raises(sg.OutputError, match=r"install stepgraph\[plot\]"):
            attempt()
    house.report("run.html")
    page = (tmp_path / "run.html").read_text()
    assert "This page has no pictures" in page
    assert "Foundation" in page
    assert "<svg" not in page


def test_a_run_with_no_picture_imports_nothing_that_draws(house_file):
    script = "import sys, stepgraph as sg; sg.max_path(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, house_file], text=True)
    assert "stepgraph.algorithms.max_path" in modules
    assert "matplotlib" not in modules
    assert "stepgraph.report" not in modules
