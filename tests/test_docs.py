"""Every snippet in the manual and the docstrings runs."""

import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ON_SERVERS = ("spark.md", "tables.md")  # The tests of those engines run these pages.
SOURCES = [
    file
    for file in (ROOT / "src").rglob("*.py")
    if ">>> import" in file.read_text() or ">>> Graph" in file.read_text()
]


def snippets(page):
    return re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", page.read_text())


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if snippets(p) and p.name not in ON_SERVERS],
    ids=lambda page: page.name,
)
def test_snippets(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "snippet"}
    for language, code in snippets(page):
        if language == "python":
            exec(code, names)
        else:
            done = subprocess.run(["bash", "-e"], input=code, text=True, capture_output=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("file", SOURCES, ids=lambda file: file.stem)
def test_docstrings(file):
    name = ".".join(file.relative_to(ROOT / "src").with_suffix("").parts)
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert (failed, attempted > 0) == (0, True)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
