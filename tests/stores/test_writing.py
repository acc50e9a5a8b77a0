import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import polars as pl
import pytest

from stepgraph.errors import OutputError, ProgramError
from stepgraph.stores.writing import atomic_file, atomic_folder, check_output, write_table

TABLE = pl.DataFrame({"id": [1, 2]})


def visible(folder):
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))


def python(script, *arguments):
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )


def test_standard_output(capfdbinary):
    write_table([TABLE, TABLE], "-")
    assert capfdbinary.readouterr().out == b"id\n1\n2\n1\n2\n"


def test_an_existing_file_is_refused_unless_overwriting(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    (tmp_path / "out.csv").chmod(0o600)
    (tmp_path / "link.csv").symlink_to("out.csv")
    with pytest.raises(OutputError, match="--overwrite"):
        check_output(tmp_path / "out.csv", overwrite=False)
    with pytest.raises(OutputError, match="--overwrite"):
        write_table(TABLE, tmp_path / "out.csv")
    write_table(TABLE, tmp_path / "link.csv", overwrite=True)
    assert (tmp_path / "out.csv").read_text() == "id\n1\n2\n"
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("given", ["data/part-0", "data", "data/*", "link", "other/../data/part-0"])
@pytest.mark.parametrize("output", ["data/part-0", "data"])
def test_an_output_may_not_replace_its_input(tmp_path, given, output):
    (tmp_path / "data").mkdir()
    (tmp_path / "other").mkdir()
    (tmp_path / "data/part-0").write_text("1,2\n")
    (tmp_path / "link").symlink_to("data/part-0")
    with pytest.raises(OutputError, match="would replace the input"):
        check_output(tmp_path / output, overwrite=True, inputs=[None, "-", tmp_path / given])


def test_an_output_beside_its_input_is_fine(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    inputs = [tmp_path / "*/edges.csv", tmp_path / "out.csv.gz"]
    assert check_output(tmp_path / "out.csv", overwrite=True, inputs=inputs) is None


def test_an_impossible_output_is_refused_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="cannot be written"):
        check_output(tmp_path / "file/out.csv", overwrite=False)
    with pytest.raises(OutputError, match="is a folder"):
        check_output(tmp_path, overwrite=True, folder=False)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl.gz", "out.xlsx"])
def test_the_old_output_survives_a_failed_run(tmp_path, name):
    def failing():
        yield TABLE
        raise ProgramError("division by zero")

    (tmp_path / name).write_text("old")
    with pytest.raises(ProgramError, match=r"^division by zero$"):
        write_table(failing(), tmp_path / name, overwrite=True)
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "old"


KILLED = """
import os, sys
from stepgraph.stores.writing import atomic_file, atomic_folder
os.chdir(sys.argv[1])
with atomic_folder("folder", False) as staging:
    open(staging + "/part-0", "w").close()
    with atomic_file("new", False) as new, atomic_file("old", True) as old:
        for stream in (new, old):
            stream.write(b"half")
            stream.flush()
        os.kill(os.getpid(), 9)
"""


def test_kill_9_leaves_output_whole_or_absent(tmp_path):
    (tmp_path / "old").write_text("old")
    assert python(KILLED, tmp_path).returncode == -9
    assert visible(tmp_path) == ["old"]
    assert (tmp_path / "old").read_text() == "old"


OUT_OF_ROOM = """
import resource, sys
import polars as pl
from stepgraph.errors import OutputError
from stepgraph.stores.writing import write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for path in sys.argv[1:]:
    try:
        write_table(pl.select(id=pl.int_range(5000).hash()), path, overwrite=True)
    except OutputError as error:
        print(error)
"""


def test_running_out_of_room_keeps_the_old_output(tmp_path):
    paths = [tmp_path / f"out.{suffix}" for suffix in ("csv", "csv.gz", "jsonl", "parquet", "xlsx")]
    for path in paths:
        path.write_text("old")
    run = python(OUT_OF_ROOM, *paths)
    assert (run.stdout.count("cannot be written"), run.stderr) == (len(paths), "")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "old")


@pytest.mark.skipif(
    not os.path.exists("/dev/full"), reason="there is no device that is always full"
)
def test_a_full_device_is_an_error_and_is_not_replaced():
    with pytest.raises(OutputError, match="No space left"):
        write_table(TABLE, "/dev/full")
    assert not os.path.isfile("/dev/full")


def test_the_second_of_two_writers_loses(tmp_path):
    def race():
        with atomic_file(tmp_path / "out", False) as slow:
            slow.write(b"slow")
            with atomic_file(tmp_path / "out", False) as quick:
                quick.write(b"quick")

    with pytest.raises(OutputError, match="already exists"):
        race()
    assert os.listdir(tmp_path) == ["out"]
    assert (tmp_path / "out").read_text() == "quick"


def test_the_second_of_two_folder_writers_loses(tmp_path):
    def race():
        with atomic_folder(tmp_path / "out", False) as slow:
            write_table(TABLE, f"{slow}/part-slow")
            with atomic_folder(tmp_path / "out", False) as quick:
                write_table(TABLE, f"{quick}/part-quick")

    with pytest.raises(OutputError, match="already exists"):
        race()
    assert os.listdir(tmp_path) == ["out"]
    assert visible(tmp_path / "out") == ["_SUCCESS", "part-quick"]


def test_a_folder_is_replaced_only_if_a_job_wrote_all_of_it(tmp_path):
    out = tmp_path / "deep/out"
    for name in ("part-0", "offsets.bin", "part-1"):
        with atomic_folder(out, True) as staging:
            write_table(TABLE, f"{staging}/{name}")
        assert visible(out) == ["_SUCCESS", name]
    assert (out / "_SUCCESS").read_bytes() == b""
    (out / "notes.txt").write_text("mine")
    with pytest.raises(OutputError, match=r"notes\.txt"), atomic_folder(out, True):
        pass
    assert os.listdir(out.parent) == ["out"]
    assert (out / "notes.txt").read_text() == "mine"


def test_an_input_that_is_not_named_may_not_be_replaced_either(tmp_path, monkeypatch):
    (tmp_path / "g.v").write_text("1\n")
    for output, given in [("g.v", "g.e"), ("g.e", "g.v")]:
        with pytest.raises(OutputError, match="would replace the input"):
            check_output(tmp_path / output, overwrite=True, inputs=[tmp_path / given])
    with open(tmp_path / "g.v") as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        with pytest.raises(OutputError, match="would replace the input standard input"):
            check_output(tmp_path / "g.v", overwrite=True, inputs=["-"])


def test_writers_that_overwrite_one_folder_at_once_leave_one_whole_output(tmp_path):
    together = threading.Barrier(4, timeout=120)

    def write(run):
        with suppress(OutputError), atomic_folder(tmp_path / "out", True) as staging:
            write_table(TABLE, f"{staging}/part-{run}")
            together.wait()

    for _ in range(30):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, range(4)))
        assert os.listdir(tmp_path) == ["out"]
        assert [name[:5] for name in visible(tmp_path / "out")] == ["_SUCC", "part-"]


def test_a_beaten_writer_does_not_bring_the_old_folder_back(tmp_path, monkeypatch):
    out, aside, rename = tmp_path / "out", tmp_path / "aside", os.rename
    write_table(TABLE, out / "part-old")

    def between_two_others(source, target):
        if os.fspath(target) != str(out):
            return rename(source, target)
        monkeypatch.undo()
        write_table(TABLE, out / "part-second")
        try:
            return rename(source, target)
        finally:
            rename(out, aside)  # as a third writer does, just before it puts its own in place

    monkeypatch.setattr(os, "rename", between_two_others)
    with pytest.raises(OutputError, match="came first"), atomic_folder(out, True) as staging:
        write_table(TABLE, f"{staging}/part-first")
    assert os.listdir(tmp_path) == ["aside"]
