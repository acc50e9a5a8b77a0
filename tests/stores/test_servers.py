"""The same promises on a real S3 server and a real HDFS."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import polars as pl
import pytest
from servers.hdfs import JARS
from servers.process import LOOPBACK, Server, free_ports, java
from servers.s3 import KEY, SECRET

from stepgraph.errors import InputError, OutputError, ProgramError
from stepgraph.formats.options import ReadOptions
from stepgraph.stores import object_folders
from stepgraph.stores.places import exists, resolve
from stepgraph.stores.reading import plan, read
from stepgraph.stores.tables.jars import classpath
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


def write_parts(out, run, count=6, ready=lambda: None):
    with atomic_folder(out, True) as staging:
        for part in range(count):
            write_table(pl.DataFrame({"source": [run], "target": [part]}), f"{staging}/part-{part}")
        ready()


def runs(out):
    """The run that wrote each part."""
    return edges(out)["source"].to_list()


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(object_folders, "LEASE_SECONDS", 3.0)


@pytest.mark.usefixtures("short_lease")
def test_writers_that_overwrite_one_folder_at_once_never_mix_their_parts(place):
    out, together = f"{place}/out", threading.Barrier(3, timeout=120)
    write_parts(out, 0)
    for _ in range(3):
        with ThreadPoolExecutor(3) as pool:
            tries = {n: pool.submit(write_parts, out, n, n, together.wait) for n in (5, 6, 7)}
        failures = {run: attempt.exception() for run, attempt in tries.items()}
        assert all(isinstance(failure, OutputError | None) for failure in failures.values())
        assert runs(out) in [[run] * run for run, failure in failures.items() if not failure]
        assert all(name.startswith("out/") for name in names(place))


SIGNALLED_IN_COPY = """
import os, sys, threading
from stepgraph.stores import object_folders
from stepgraph.stores.writing import atomic_file, atomic_folder
out, signal = sys.argv[1], int(sys.argv[2])
object_folders.LEASE_SECONDS, object_folders._REQUESTS = 3.0, 1
signals = [signal]

def trace(frame, event, value):
    placing = frame.f_code.co_name == "<lambda>" and frame.f_locals.get("name") == "part-new-1"
    if placing and "copy" in frame.f_locals and signals:
        os.kill(os.getpid(), signals.pop())

threading.settrace(trace)
with atomic_folder(out, True) as staging:
    for name in ("notes", "part-new-0", "part-new-1", "part-new-2"):
        with atomic_file(f"{staging}/{name}", False) as stream:
            stream.write(b"9,9")
"""


def signalled_in_copy(out, number):
    return subprocess.Popen([sys.executable, "-c", SIGNALLED_IN_COPY, out, str(int(number))])


@pytest.mark.usefixtures("short_lease")
def test_an_s3_folder_survives_a_kill_in_the_last_copy(s3):
    out = f"{s3}/out"
    write_parts(out, 1, 2)
    assert signalled_in_copy(out, signal.SIGKILL).wait() == -signal.SIGKILL
    assert names(out) == ["_temporary.lock", "notes", "part-new-0"]
    assert runs(out) == [1, 1]
    with pytest.raises(InputError, match="unfinished"):
        edges(f"{out}/part-*")
    write_parts(out, 2, 1)
    assert (runs(out), names(s3)) == ([2], ["out/_SUCCESS", "out/part-0"])


def test_what_a_killed_writer_left_on_s3_never_passes_for_old_output(s3):
    out = f"{s3}/out"
    for _ in range(2):
        assert signalled_in_copy(out, signal.SIGKILL).wait() == -signal.SIGKILL
        with pytest.raises(InputError, match="unfinished"):
            edges(out)
    assert signalled_in_copy(out, signal.SIGINT).wait() != 0
    assert names(out) == []


def test_the_second_of_two_folder_writers_loses(place):
    with pytest.raises(OutputError, match="already exists"), atomic_folder(f"{place}/out", False):
        write_parts(f"{place}/out", 1, 1)
    assert names(place) == ["out/_SUCCESS", "out/part-0"]


def test_an_s3_folder_is_put_back_after_a_failure_in_the_last_copy(s3):
    write_parts(f"{s3}/out", 1, 2)
    assert signalled_in_copy(f"{s3}/out", signal.SIGINT).wait() != 0
    assert runs(f"{s3}/out") == [1, 1]
    assert names(s3) == ["out/_SUCCESS", "out/part-0", "out/part-1"]


@pytest.mark.usefixtures("short_lease")
def test_a_suspended_writer_leaves_alone_the_s3_folder_that_it_lost(s3):
    with signalled_in_copy(f"{s3}/out", signal.SIGSTOP) as suspended:
        try:
            os.waitpid(suspended.pid, os.WUNTRACED)
            write_parts(f"{s3}/out", 2, 1)
        finally:
            suspended.send_signal(signal.SIGCONT)
    assert suspended.returncode == 1
    assert names(s3) == ["out/_SUCCESS", "out/part-0"]


def test_marks_of_urls_in_a_name(place):
    for name in ("a#1.csv", "a#2.csv"):
        write_table(SMALL, f"{place}/{name}")
    assert names(place) == ["a#1.csv", "a#2.csv"]
    assert edges(f"{place}/a#?.csv").height == 4


def test_hdfs_waits_for_a_datanode_that_is_slow_to_report(tmp_path):
    (port,), details = free_ports(1), tmp_path / "details.json"
    command = java(
        classpath(*JARS),
        "org.apache.hadoop.test.MiniDFSClusterManager",
        *("-format", "-nnport", port, "-writeDetails", details),
        *("-D", f"hdfs.minidfs.basedir={tmp_path}/data", "-D", "dfs.heartbeat.interval=12"),
        *("-D", "dfs.blockreport.incremental.intervalMsec=12000"),
        options=["-Xmx512m", "-XX:TieredStopAtLevel=1"],
    )
    with Server(command, tmp_path / "hdfs.log", ports=[port], ready=details.exists):
        for name in ("first.csv", "second.csv"):  # The second comes just after a report.
            write_table(SMALL, f"hdfs://{LOOPBACK}:{port}/{name}")
        assert edges(f"hdfs://{LOOPBACK}:{port}/second.csv").equals(SMALL)


def test_a_process_that_has_used_hdfs_can_start_another_as_spark_does(hdfs):
    script = (
        "import subprocess, sys, stepgraph as sg\n"
        "sg.roots({'from': [1], 'to': [2]}, output=sys.argv[1])\n"
        "subprocess.run('true', preexec_fn=int)"
    )
    subprocess.run([sys.executable, "-c", script, f"{hdfs}/out.csv"], check=True, timeout=60)
    assert names(hdfs) == ["out.csv"]


def test_hadoops_s3_urls_and_their_keys(s3):
    bucket = s3.removeprefix("s3://")
    write_table(SMALL, f"s3a://{bucket}/g.csv")
    graph = read(f"s3n://{KEY}:{quote(SECRET, safe='')}@{bucket}/*.csv", None, DEFAULTS)
    assert graph.locate_edge(0) == f"s3n://{bucket}/g.csv, line 2"
    with pytest.raises(InputError) as refusal:
        edges(f"s3n://{KEY}:wrong/secret@{bucket}/g.csv")
    assert "secret" not in str(refusal.value)
    assert "does not exist" not in str(refusal.value)
