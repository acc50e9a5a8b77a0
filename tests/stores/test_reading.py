import bz2
import gzip
import io
import lzma
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import zipfile

import polars as pl
import pytest
from formats.graphs import edges

from stepgraph.errors import InputError
from stepgraph.formats.options import ReadOptions
from stepgraph.stores.places import printable
from stepgraph.stores.reading import plan, read
from stepgraph.stores.writing import write_graph, write_table

DEFAULTS = ReadOptions()
ROWS = [(n, n + 1, n % 7) for n in range(1, 500)]
TEXT = ("source,target,weight\n" + "".join(f"{a},{b},{c}\n" for a, b, c in ROWS)).encode()


def load(location):
    return read(location, None, DEFAULTS)


def zipped(data):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("edges.csv", data)
    return stream.getvalue()


def parquet(data):
    stream = io.BytesIO()
    pl.read_csv(data).write_parquet(stream, row_group_size=100)
    return stream.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped, parquet])
def test_packed_files_are_read_whole_or_not_at_all(tmp_path, pack):
    packed, path = pack(TEXT), tmp_path / "edges"
    path.write_bytes(packed)
    assert edges(load(path)) == ROWS
    for length in (len(packed) // 2, len(packed) - 3):
        path.write_bytes(packed[:length])
        with pytest.raises(InputError, match="edges cannot be read"):
            load(path)


@pytest.mark.parametrize(
    "name", ["g.csv.gz", "g.tsv.bz2", "g.jsonl.xz", "g.csv.zst", "g.parquet.gz"]
)
def test_a_suffix_asks_for_compression(tmp_path, name):
    write_table(pl.read_csv(TEXT), tmp_path / name)
    assert not (tmp_path / name).read_bytes().startswith((b"source", b"{", b"PAR1"))
    assert edges(load(tmp_path / name)) == ROWS
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-5])
    with pytest.raises(InputError):
        load(tmp_path / name)


def test_standard_input_and_pipes(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT))))
    graph = load("-")
    assert edges(graph) == ROWS
    assert graph.locate_edge(3) == "standard input, line 5"
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[parquet(TEXT)]).start()
    assert edges(load(tmp_path / "pipe")) == ROWS


def test_a_hadoop_folder(tmp_path):
    parts = {
        "part-0": "",
        "part-1": "1 2\n",
        "part-2": "2 3 4 5\n3\n",
        "_SUCCESS": "x",
        ".p.crc": "x",
    }
    for name, content in parts.items():
        (tmp_path / name).write_text(content)
    graph = load(tmp_path)
    assert edges(graph) == [(1, 2), (2, 3), (2, 4), (2, 5)]
    assert graph.locate_edge(3).endswith("part-2, line 1")
    (tmp_path / "_SUCCESS").rename(tmp_path / "_temporary")
    with pytest.raises(InputError, match="unfinished"):
        load(tmp_path)


def test_each_file_of_a_glob_may_have_its_own_header_or_none(tmp_path):
    (tmp_path / "a.csv").write_text("source,target\na,b\n")
    (tmp_path / "b.csv").write_text("target;source\nc;b\n")
    (tmp_path / "c.csv").write_text("x,y\ny,y\n")
    assert edges(load(tmp_path / "*.csv")) == [("a", "b"), ("b", "c"), ("x", "y"), ("y", "y")]
    (tmp_path / "d.csv").write_text("source,target,weight\ny,z,2\n")
    with pytest.raises(InputError, match=r"a.csv, line 2: there is no weight"):
        load(tmp_path / "*.csv")
    (tmp_path / "d.csv").write_text("employee,manager\ny,z\n")
    (tmp_path / "c.csv").write_text("employee,manager\ny,z\n")
    with pytest.raises(InputError, match=r"c.csv, line 1: is 'employee', 'manager' a header"):
        load(tmp_path / "*.csv")


def test_a_name_may_look_like_a_glob(tmp_path):
    for name, content in {"edges[1].csv": TEXT, "edges[1].parquet": parquet(TEXT)}.items():
        (tmp_path / name).write_bytes(content)
        assert edges(load(tmp_path / name)) == ROWS


@pytest.mark.parametrize(
    ("name", "message"),
    [("gone.csv", "does not exist"), ("*.csv", "no file matches"), ("", "has no files")],
)
def test_nothing_to_read(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path / name)


@pytest.mark.parametrize("pieces", [1, 2, 7, 200])
@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl", "adjacency", "giraph-json", "mtx"])
def test_splits_cover_each_row_once(tmp_path, format, pieces):
    (tmp_path / "in.csv").write_bytes(TEXT)
    write_graph(load(tmp_path / "in.csv"), tmp_path / "out", format=format)
    splits = plan(tmp_path / "out", None, ReadOptions(format=format), pieces)
    assert len(splits) == (1 if format == "mtx" else pieces)
    copies = pickle.loads(pickle.dumps(splits))
    assert [edge for split in copies for edge in edges(split.read())] == ROWS


def test_splits_of_a_few_bytes_each(tmp_path):
    content = b"\xef\xbb\xbftitle\r\nfrom,to\r\n1,2\r\n\r\n33,44\r\n5,6"
    (tmp_path / "in.csv").write_bytes(content)
    for pieces in range(1, len(content) + 3):
        splits = plan(tmp_path / "in.csv", None, DEFAULTS, pieces)
        found = [edge for split in splits for edge in edges(split.read())]
        assert found == [(1, 2), (33, 44), (5, 6)]


def test_a_split_knows_its_true_lines(tmp_path):
    (tmp_path / "in.csv").write_bytes(TEXT + b"1,2,heavy\n")
    *sound, last = plan(tmp_path / "in.csv", None, DEFAULTS, 4)
    graph = sound[2].read()
    assert graph.locate_edge(0).endswith(f"line {graph.edges['source'][0] + 1}")
    with pytest.raises(InputError, match="line 501: the weight 'heavy'"):
        last.read()


def test_progress_ends_at_the_total(tmp_path):
    (tmp_path / "in.csv").write_bytes(TEXT)
    (tmp_path / "nodes.csv").write_text("id\n1\n")
    seen = []
    read(tmp_path / "in.csv", tmp_path / "nodes.csv", DEFAULTS, lambda *pair: seen.append(pair))
    assert seen == sorted(seen)
    assert seen[0] == (len(TEXT), len(TEXT) + 5)
    assert seen[-1] == (len(TEXT) + 5,) * 2


READ = """
import sys
from stepgraph.formats.options import ReadOptions
from stepgraph.stores.reading import read
read(sys.argv[1], None, ReadOptions(), lambda *_: print(flush=True))
print(*sys.modules)
"""


def test_a_local_csv_loads_no_heavy_package(tmp_path):
    (tmp_path / "in.csv").write_bytes(TEXT)
    command = [sys.executable, "-c", READ, tmp_path / "in.csv"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "polars" in loaded
    assert not loaded & {"fsspec", "pandas", "pyarrow", "numba", "openpyxl"}


def test_ctrl_c_stops_a_long_read(tmp_path):
    (tmp_path / "in.gz").write_bytes(gzip.compress(b"1,2\n" * 2_000_000) * 100)
    command = [sys.executable, "-c", READ, tmp_path / "in.gz"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        sent = time.monotonic()
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate()[1]
    assert time.monotonic() - sent < 1


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("s3n://KEY:se/cr+et@bucket/a@b", "s3n://bucket/a@b"),
        ("https://token@host/file?X-Amz-Signature=abc/def", "https://host/file"),
        ("hdfs://host:8020/user@site/part-?", "hdfs://host:8020/user@site/part-?"),
        ("odd\x1b[2J.csv", "odd\\x1b[2J.csv"),
    ],
)
def test_a_printed_location_has_no_secrets(location, expected):
    assert printable(location) == expected


@pytest.mark.parametrize(
    ("url", "module"), [("s3a://b/k", "s3fs"), ("hdfs:///k", "hdfs_native.fsspec")]
)
def test_a_missing_extra_is_named(monkeypatch, url, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"install stepgraph\[(s3|hdfs)\]"):
        load(url)


def test_a_glob_passes_over_hidden_and_unfinished_folders_and_reads_a_file_once(tmp_path):
    for folder, content in {"out": "1,2\n", ".out.0a.tmp": "8,9\n"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "part-0").write_text(content)
    for pattern in ("*/part-*", "**", "out/**"):
        assert edges(load(tmp_path / pattern)) == [(1, 2)]
    assert edges(load(tmp_path / ".out.0a.tmp/part-*")) == [(8, 9)]
    (tmp_path / "out/_temporary").mkdir()
    with pytest.raises(InputError, match="unfinished"):
        load(tmp_path / "out/part-*")


def test_compressed_parts_with_no_rows(tmp_path):
    for index, content in enumerate([b"", b'{"source":1,"target":2}\n', b""]):
        (tmp_path / f"part-{index}.gz").write_bytes(gzip.compress(content))
    assert edges(load(tmp_path)) == [(1, 2)]


def test_parts_whose_types_do_not_mix(tmp_path):
    (tmp_path / "1.jsonl").write_text('{"source":1,"target":2,"x":[1]}')
    (tmp_path / "2.jsonl").write_text('{"source":1,"target":2,"x":{"a":1}}')
    with pytest.raises(InputError, match=r"2\.jsonl, line 1: .* type"):
        load(tmp_path)


@pytest.mark.parametrize("secret", ["123/abc", "a@c", "a/b+c"])
def test_no_part_of_a_secret_is_printed(secret):
    assert printable(f"s3n://KEY:{secret}@bucket/a@b") == "s3n://bucket/a@b"
