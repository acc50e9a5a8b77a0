import subprocess
import sys

import pytest

from stepgraph.errors import InputError
from stepgraph.stores.tables import Table, is_table
from stepgraph.stores.tables.address import Address, Column
from stepgraph.stores.tables.labels import conjunction, quote


def test_tables_are_told_from_files():
    assert all(map(is_table, ["hbase://zk/t", "accumulo://i/t", Table("hbase://zk/t")]))
    assert not any(map(is_table, ["hbase.csv", "s3://bucket/hbase://", None]))


def test_asking_loads_nothing_heavy():
    code = "import sys, stepgraph.stores.tables; print('jpype' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_every_setting_is_parsed():
    address = Address.parse(
        "hbase://a:1,b:2/space:t?children=cf:c%2Cd&separator=+&edges=e&columns=v:x,v:y:z"
        "&binary=id:int64,x:float32&start=%00a#&stop=%FF&auths=A,top%20secret&family=out"
    )
    assert address == Address(
        "hbase",
        "a:1,b:2",
        "space:t",
        children=Column(b"cf", b"c,d"),
        separator="+",
        edges=Column(b"e"),
        columns=(Column(b"v", b"x"), Column(b"v", b"y:z")),
        binary={"id": "int64", "x": "float32"},
        start=b"\0a#",
        stop=b"\xff",
        auths=("A", "top secret"),
        family=b"out",
    )


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("hbase://zk", "hbase://ZOOKEEPER/TABLE"),
        ("accumulo://root:hunter2@instance/t", "configuration file"),
        ("accumulo://instance/t?password=hunter2", "'password' is none of"),
        ("hbase://zk/t?children=cf", "children=FAMILY:QUALIFIER"),
        ("hbase://zk/t?edges=a&edges=b", "give edges once"),
        ("hbase://zk/t?binary=weight:long", "int32, int64"),
        ("hbase://zk/t?start=b&stop=a", "start must come before stop"),
        ("hbase://zk/t?columns=a:x,b:x", "must differ"),
        ("hbase://zk/t?edges=cf&columns=cf:weight", "all edges"),
    ],
)
def test_a_bad_address_is_explained_but_not_repeated(url, message):
    with pytest.raises(InputError, match=message) as raised:
        Address.parse(url)
    assert "hunter2" not in str(raised.value)


def test_labels_keep_their_meaning_when_joined():
    assert conjunction(["B|C", "A&D", quote('x|"y')]) == '("x|\\"y")&A&D&(B|C)'
