"""The package as users get it: built, and installed away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.installs

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
UV = [sys.executable, "-m", "uv"]
# What each extra is for, short of a server.
USES = {
    "excel": "sg.max_path('house.csv', output='out.xlsx'); assert sg.max_path('house.csv').total",
    "plot": "sg.max_path('house.csv').plot('out.png')",
    "spark": "import stepgraph.engines.spark.loading, stepgraph.engines.spark.rounds",
    "s3": "from stepgraph.stores.places import resolve; resolve('s3://bucket/key'); import pyarrow",
    "hdfs": "import hdfs_native.fsspec, pyarrow.parquet",
    "hbase": "import stepgraph.stores.tables.hbase",
    "accumulo": "import stepgraph.stores.tables.accumulo",
}


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(*UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/house.csv", tmp_path)

    def installed(*requirements, python=sys.executable):
        call(*UV, "venv", "--python", python, "venv")
        call(*UV, "pip", "install", "--python", "venv", *requirements)
        return tmp_path / "venv/bin"

    return installed


def check_main_job(programs):
    answer = json.loads(call(programs / "stepgraph", "max-path", "house.csv", "--json"))
    assert answer["total"] == sum(DURATIONS[task] for task in answer["path"]) > 0


DURATIONS = {
    row.split(",")[0]: int(row.split(",")[1])
    for row in (ROOT / "examples/house.csv").read_text().splitlines()[1:]
}


def test_the_wheel_alone(install, wheel):
    programs = install(wheel)
    check_main_job(programs)
    assert list(programs.parent.glob("lib/*/site-packages/stepgraph/py.typed"))
    for options, extra in (
        (["--engine", "spark"], "spark"),
        (["--plot", "x.png"], "plot"),
        (["-o", "x.xlsx"], "excel"),
    ):
        refused = subprocess.run(
            [programs / "stepgraph", "max-path", "house.csv", *options],
            capture_output=True,
            text=True,
        )
        assert (refused.returncode, f"[{extra}]" in refused.stderr) == (1, True)


def test_a_git_url(install):
    check_main_job(install(f"stepgraph @ git+{ROOT.as_uri()}"))


@pytest.mark.parametrize("extra", USES)
def test_each_extra_alone(install, wheel, extra):
    call(install(f"{wheel}[{extra}]") / "python", "-c", f"import stepgraph as sg; {USES[extra]}")


def test_every_extra_is_tried():
    assert set(re.findall(r"\w+", PROJECT["optional-dependencies"]["all"][0])) == {
        "stepgraph",
        *USES,
    }


def check_suite(programs):
    """A part of the suite that reaches most of the compiler and each reader."""
    chosen = (
        "test_uncombined_messages or test_enums or test_what_a or test_sets_in or test_small_cases"
    )
    tests = [
        ROOT / "tests" / name for name in ("engines/conformance", "algorithms/test_max_path.py")
    ]
    environment = {name: value for name, value in os.environ.items() if name != "PYTEST_ADDOPTS"}
    call(
        programs / "pytest",
        "-p",
        "no:cacheprovider",
        *tests,
        "-k",
        f"({chosen}) and not (shards or threads or both or in])",
        env=environment,
    )


TOOLS = ["hypothesis", "networkx", "pytest", "pytest-timeout"]


def test_the_oldest_dependencies(install, wheel):
    programs = install(
        wheel, *TOOLS, *(each.replace(">=", "==") for each in PROJECT["dependencies"])
    )
    check_main_job(programs)
    check_suite(programs)


def test_the_newest_python(install, wheel, tmp_path):
    newest = max(re.findall(r"Python :: (3\.\d+)", " ".join(PROJECT["classifiers"])))
    call(
        "micromamba",
        "create",
        "-qy",
        "-p",
        tmp_path / "python",
        "-c",
        "conda-forge",
        f"python={newest}",
    )
    programs = install(wheel, *TOOLS, python=tmp_path / "python/bin/python")
    check_main_job(programs)
    check_suite(programs)
