"""The same promises on a real S3 server and a real HDFS."""

import pickle
import subprocess
import sys
from urllib.parse import quote

import polars as pl
import pytest
from servers.s3 import KEY, SECRET

from stepgraph.errors import InputError, OutputError, ProgramError
from stepgraph.formats.options import ReadOptions
from stepgraph.stores.places import exists, resolve
from stepgraph.stores.reading import plan, read
from stepgraph.stores.writing import atomic_file, atomic_folder, check_output, write_table

pytestmark = pytest.mark.servers

DEFAULTS = ReadOptions()
SMALL = pl.DataFrame({"source": [1, 2], "target": [2, 3]})
LARGE = pl.select(source=pl.int_range(600_000), target=pl.int_range(600_000) * 7)


@pytest.fixture(params=["s3", "hdfs"])
def place(request):
    return request.getfixturevalue(request.param)


def edges(location):
    return read(location, None, DEFAULTS).edges


def names(location):
    """Every file below a location."""
    filesystem, path = resolve(location)
    return sorted(name.removeprefix(f"{path}/") for name in filesystem.find(path))


@pytest.mark.parametrize("name", ["g.csv", "g.csv.gz", "g.parquet", "g.jsonl"])
def test_a_file_is_written_and_read_whole_or_in_splits(place, name):
    write_table(LARGE, f"{place}/deep/{name}")
    assert edges(f"{place}/deep/{name}").equals(LARGE)
    splits = pickle.loads(pickle.dumps(plan(f"{place}/deep/{name}", None, DEFAULTS, 3)))
    assert len(splits) == (1 if name.endswith("gz") else 3)
    assert pl.concat([split.read().edges for split in splits], how="vertical_relaxed").equals(LARGE)
    assert names(f"{place}/deep") == [name]


def test_a_workbook(place):
    write_table(SMALL, f"{place}/g.xlsx")
    assert edges(f"{place}/g.xlsx").equals(SMALL)


def test_errors_name_the_place(place):
    with pytest.raises(InputError, match=r"gone\.csv does not exist"):
        edges(f"{place}/gone.csv")
    with atomic_file(f"{place}/bad.csv", False) as stream:
        stream.write(b"1,2,3\n4,5,x\n")
    with pytest.raises(InputError, match=f"{place}/bad.csv, line 2"):
        edges(f"{place}/bad.csv")


def test_refusals_and_a_failed_overwrite(place):
    def failing():
        yield LARGE
        raise ProgramError("failed")

    out = f"{place}/out.csv"
    write_table(SMALL, out)
    with pytest.raises(OutputError, match="--overwrite"):
        check_output(out, overwrite=False)
    with pytest.raises(OutputError, match="would replace the input"):
        check_output(out, overwrite=True, inputs=[f"{place}/*.csv".replace("s3:", "s3a:")])
    with pytest.raises(ProgramError):
        write_table(failing(), out, overwrite=True)
    assert edges(out).equals(SMALL)
    write_table(SMALL[:1], out, overwrite=True)
    assert edges(out).equals(SMALL[:1])
    assert names(place) == ["out.csv"]


@pytest.mark.parametrize("megabytes", [0, 60])
def test_the_second_of_two_writers_loses(place, megabytes):
    def race():
        with atomic_file(f"{place}/out", False) as slow:
            slow.write(b"8,9\n" + bytes(megabytes << 20))
            write_table(SMALL, f"{place}/out")

    with pytest.raises(OutputError, match="already exists"):
        race()
    assert edges(f"{place}/out").equals(SMALL)


KILLED = """
import os, sys
from stepgraph.stores.writing import atomic_file
with atomic_file(sys.argv[1], False) as stream:
    stream.write(bytes(60 << 20))
    stream.flush()
    os.kill(os.getpid(), 9)
"""


def test_kill_9_leaves_no_output(place):
    assert subprocess.run([sys.executable, "-c", KILLED, f"{place}/out"]).returncode == -9
    assert not exists(f"{place}/out")


def test_folders(place):
    out = f"{place}/out"
    with atomic_folder(out, False) as staging:
        write_table(SMALL[:1], f"{staging}/part-0")
        write_table(SMALL[1:], f"{staging}/part-1")
        assert not exists(out)
    assert names(out) == ["_SUCCESS", "part-0", "part-1"]
    assert edges(out).equals(SMALL)
    assert edges(f"{place}/o*/part-*").equals(SMALL)
    with pytest.raises(OutputError, match="already exists"), atomic_folder(out, False):
        pass
    with atomic_folder(out, True) as staging:
        write_table(SMALL[1:], f"{staging}/part-0")
    assert edges(out).equals(SMALL[1:])
    assert names(place) == ["out/_SUCCESS", "out/part-0"]
    write_table(SMALL, f"{out}/mine.csv")
    with pytest.raises(OutputError, match=r"mine\.csv"), atomic_folder(out, True):
        pass


def test_hadoops_s3_urls_and_their_keys(s3):
    bucket = s3.removeprefix("s3://")
    write_table(SMALL, f"s3a://{bucket}/g.csv")
    graph = read(f"s3n://{KEY}:{quote(SECRET, safe='')}@{bucket}/*.csv", None, DEFAULTS)
    assert graph.locate_edge(0) == f"s3n://{bucket}/g.csv, line 2"
    with pytest.raises(InputError) as refusal:
        edges(f"s3n://{KEY}:wrong/secret@{bucket}/g.csv")
    assert "secret" not in str(refusal.value)
    assert "does not exist" not in str(refusal.value)
