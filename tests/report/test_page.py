"""The HTML report, and the HTML of a notebook's cell."""

import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from PIL import Image

import stepgraph as sg


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts += [data] * bool(data.strip())

    def after(self, text, count=1):
        return self.texts[self.texts.index(text) + 1 :][:count]


@pytest.fixture
def page_of(tmp_path):
    def report(result):
        result.report(tmp_path / "run.html")
        return Parsed((tmp_path / "run.html").read_text("utf-8"))

    return report


def assert_only_text(page, ids):
    assert not {"script", "img"} & set(page.tags)
    assert page.tags.count("h1") <= 1
    assert set(ids[:5]) <= set(page.texts)
    assert all(text.isprintable() for text in page.texts if "bell" in text)


def test_the_page_has_the_answer_the_input_and_the_pictures(house, page_of):
    page = page_of(house)
    assert page.after("total") == ["62"]
    assert page.after("Permits", 9) == house.path[1:]
    assert page.after("read as") == [house.summary()["input"]]
    assert page.texts.count("Critical path: 62") == page.tags.count("svg") == 2


def test_the_page_refers_to_nothing_outside_itself(tmp_path, page_of):
    sg.generate("triangle", tmp_path / "triangle.csv", size=40)
    page = page_of(sg.max_path(tmp_path / "triangle.csv"))
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    assert {link.split(":")[0] for link in links if not link.startswith("#")} == {"data"}
    assert not [value for _, value in page.attributes if "://" in value]


def test_the_page_has_each_superstep_and_says_why_the_run_stopped(page_of):
    graph = sg.Graph({"from": [1, 2], "to": [2, 1]}, {"id": [1, 2], "label": ["<a>", "active"]})
    page = page_of(sg.diffuse(graph))
    assert "Stopped: the state repeats, so it would never settle." in page.texts
    assert {"Active vertices", "Messages", "Seconds"} <= set(page.texts)
    cells = page.after("Each superstep", 14)
    assert cells[:4] == ["superstep", "active", "messages", "seconds"]
    assert cells[4:7] == ["UPDATED", "<a>", "active (counter)"]
    assert cells[7:10] + cells[11:] == ["0", "2", "2", "2", "1", "1"]


def test_a_long_run_makes_a_short_page(tmp_path, page_of):
    page = page_of(sg.bfs({"from": range(99_999), "to": range(1, 100_000)}, source=0))
    assert "Each row has the means of 2,500 supersteps." in page.texts
    assert (tmp_path / "run.html").stat().st_size < 150_000


def test_ids_with_markup_stay_text(awkward, awkward_ids, page_of):
    assert_only_text(page_of(awkward), awkward_ids)
    assert_only_text(Parsed(awkward._repr_html_()), awkward_ids)


def test_a_notebook_shows_a_graphs_size_and_columns():
    cell = Parsed(sg.Graph({"from": [1], "to": [2], "<b>": [0.5]})._repr_html_())
    assert cell.texts[0] == "Graph of 2 vertices and 1 edges"
    assert cell.after("edge columns") == ["<b> (Float64)"]


def test_a_notebook_shows_a_large_result_without_making_its_table():
    result = sg.mark_roots({"from": range(200_000), "to": range(1, 200_001)})
    assert "roots: 1" in Parsed(result._repr_html_()).texts
    assert "_numbered" not in vars(result._finished.table_from.outcome)


@pytest.mark.servers
@pytest.mark.parametrize("dark", [False, True])
def test_a_browser_shows_markup_as_text_in_light_and_dark(awkward, awkward_ids, tmp_path, dark):
    awkward.report(page := tmp_path / "run.html")
    command = [
        shutil.which("chromium") or pytest.fail("chromium is not on PATH"),
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--blink-settings=preferredColorScheme={int(not dark)}",
        f"--screenshot={tmp_path / 'page.png'}",
        *("--window-size=1200,1000", "--dump-dom", page.as_uri()),
    ]
    shown = Parsed(subprocess.check_output(command, encoding="utf-8", timeout=60))
    assert_only_text(shown, awkward_ids)
    assert shown.texts[0] == "Max path"
    assert shown.tags.count("svg") == 2
    greys = Image.open(tmp_path / "page.png").convert("L").histogram()
    assert (sum(greys[:64]) if dark else sum(greys[-64:])) > 0.85 * sum(greys)
