"""A real HBase: ZooKeeper, a master and a region server, each a process.

Cells are put and checked one at a time through the client's ordinary calls, which share nothing
with the product's codecs. `happybase()` is a client that shares nothing at all.
"""

import contextlib
import os

import happybase
import pytest
from jpype import JLong
from servers.process import LOOPBACK, Database, Server, free_ports, hadoop_xml, java, zookeeper

from stepgraph.stores.tables import hbase as product
from stepgraph.stores.tables.jars import classpath

SERVER = ("org.apache.hbase:hbase-server:2.6.4-hadoop3",)
GATEWAY = ("org.apache.hbase:hbase-thrift:2.6.1",)
OPENED = (
    *("java.io", "java.nio", "sun.nio.ch", "java.lang", "java.lang.reflect", "java.util"),
    *("java.util.concurrent", "jdk.internal.ref", "jdk.internal.misc"),
)
LOGGING = """log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
"""
VISIBILITY = "org.apache.hadoop.hbase.security.visibility.VisibilityController"
SUPERUSER = "hbase"


class HBase(Database):
    """Given `auths`, it enforces labels, and the user holds those."""

    def __init__(self, folder, auths=()):
        super().__init__(folder)
        self.auths = auths
        self.port, self.master_port, self.region_port, self.gateway_port = free_ports(4)

    def _start(self):
        self.load = product.HBase.client()
        self._configure()
        self.enter_context(zookeeper(classpath(*SERVER), self.folder, self.port))
        master = self._daemon(SERVER, "master.HMaster", self.master_port)
        self.regions = self._daemon(SERVER, "regionserver.HRegionServer", self.region_port)
        self.enter_context(master)
        self.enter_context(self.regions)
        self.connection = self.enter_context(self._connect(None))
        self.admin = self.connection.getAdmin()
        master.wait_until(lambda: "completed initialization" in master.log.read_text())
        if self.auths:
            master.wait_until(self._grant)

    def url(self, table, query=""):
        return f"hbase://{LOOPBACK}:{self.port}/{table}" + (f"?{query}" if query else "")

    def create(self, name=None, *, splits=(), versions=1):
        """Make a table with the families `cf`, `out` and `stepgraph`, and return its name."""
        name = name or next(self.names)
        table = self._class("client.TableDescriptorBuilder").newBuilder(self._name(name))
        for family in (b"cf", b"out", b"stepgraph"):
            builder = self._class("client.ColumnFamilyDescriptorBuilder").newBuilder(family)
            table.setColumnFamily(builder.setMaxVersions(versions).build())
        keys = [self.load("[[B")([split.encode() for split in splits])] if splits else []
        self.admin.createTable(table.build(), *keys)
        return name

    def put(self, table, rows, *, label="", time=2**63 - 1):
        """Store `{row: {"family:qualifier": value}}`, where each part is text or bytes."""
        with self.connection.getBufferedMutator(self._name(table)) as mutator:
            for row, cells in rows.items():
                put = self._class("client.Put")(os.fsencode(row), JLong(time))
                for column, value in cells.items():
                    put.addColumn(*os.fsencode(column).split(b":", 1), os.fsencode(value))
                if label:
                    put.setCellVisibility(self._class("security.visibility.CellVisibility")(label))
                mutator.mutate(put)

    def delete(self, table, row, column, *, time=2**63 - 1):
        delete = self._class("client.Delete")(row.encode(), time)
        with self.connection.getTable(self._name(table)) as handle:
            handle.delete(delete.addColumns(*column.encode().split(b":", 1)))

    def rows(self, table, *, auths=None):
        """The table in the form that `put` takes, as a holder of `auths` (or all) sees it."""
        scan = self._class("client.Scan")()
        if auths is not None:
            granted = self._class("security.visibility.Authorizations")
            scan.setAuthorizations(granted(*auths or ["nothing"]))
        parts = self._class("CellUtil")
        found = {}
        with self.connection.getTable(self._name(table)) as handle:
            for cell in (cell for row in handle.getScanner(scan) for cell in row.rawCells()):
                row, family, qualifier, value = (
                    os.fsdecode(bytes(getattr(parts, f"clone{part}")(cell)))
                    for part in ("Row", "Family", "Qualifier", "Value")
                )
                found.setdefault(row, {})[f"{family}:{qualifier}"] = value
        return found

    def flush(self, table):
        self.admin.flush(self._name(table))

    def split(self, table, row):
        before = self.admin.getRegions(self._name(table)).size()
        self.admin.split(self._name(table), row.encode())
        self.regions.wait_until(lambda: self.admin.getRegions(self._name(table)).size() > before)

    def restart(self):
        """Kill the region server, and start another."""
        self.regions.stop()
        self.regions.start()

    @contextlib.contextmanager
    def happybase(self):
        """A Python client, through a Thrift gateway that runs as long as it is in use."""
        arguments = ["-b", LOOPBACK, "-p", self.gateway_port]
        with self._daemon(GATEWAY, "thrift.ThriftServer", self.gateway_port, *arguments):
            yield happybase.Connection(LOOPBACK, self.gateway_port)

    def _class(self, name):
        return self.load(f"org.apache.hadoop.hbase.{name}")

    def _name(self, table):
        return self._class("TableName").valueOf(table)

    def _connect(self, user):
        settings = self._class("HBaseConfiguration").create()
        settings.set("hbase.zookeeper.quorum", f"{LOOPBACK}:{self.port}")
        user = user or self._class("security.User").getCurrent()
        return self._class("client.ConnectionFactory").createConnection(settings, user)

    def _grant(self):
        if not self.admin.tableExists(self._name("hbase:labels")):
            return False
        identity = self.load("org.apache.hadoop.security.UserGroupInformation")
        labels = self._class("security.visibility.VisibilityClient")
        superuser = self._class("security.User").create(identity.createRemoteUser(SUPERUSER))
        with self._connect(superuser) as connection:
            labels.addLabels(connection, list(self.auths))
            labels.setAuths(connection, list(self.auths), identity.getCurrentUser().getUserName())
            held = labels.getAuths(connection, identity.getCurrentUser().getUserName())
        return held.getAuthCount() == len(self.auths)

    def _daemon(self, jars, main, port, *arguments):
        options = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED]
        command = java(
            os.pathsep.join([str(self.folder), classpath(*jars)]),
            f"org.apache.hadoop.hbase.{main}",
            *arguments,
            "start",
            options=[*options, "-Xmx3g", "-XX:+UseParallelGC"],
        )
        log = self.folder / f"{main}.log"
        return Server(command, log, ports=[port], env={"HADOOP_USER_NAME": SUPERUSER})

    def _configure(self):
        settings = {
            "hbase.cluster.distributed": "true",
            "hbase.rootdir": (self.folder / "data").as_uri(),
            "hbase.tmp.dir": self.folder / "tmp",
            "hbase.unsafe.stream.capability.enforce": "false",
            "hbase.wal.provider": "filesystem",
            "hbase.zookeeper.quorum": f"{LOOPBACK}:{self.port}",
            "zookeeper.session.timeout": 6000,
            "hbase.master.hostname": "localhost",
            "hbase.master.port": self.master_port,
            "hbase.master.wait.on.regionservers.maxtostart": 1,
            "hbase.unsafe.regionserver.hostname": "localhost",
            "hbase.regionserver.port": self.region_port,
            "hbase.client.scanner.timeout.period": 1000 * self.scanner_seconds,
            "hbase.server.thread.wakefrequency": 500,
            "hbase.regionserver.msginterval": 500,
        }
        for daemon in ("master", "regionserver"):
            settings[f"hbase.{daemon}.ipc.address"] = LOOPBACK
        for daemon in ("master", "regionserver", "thrift"):
            settings[f"hbase.{daemon}.info.port"] = -1
        if self.auths:
            settings["hbase.security.authorization"] = "true"
            settings["hbase.coprocessor.master.classes"] = VISIBILITY
            settings["hbase.coprocessor.region.classes"] = VISIBILITY
        hadoop_xml(self.folder / "hbase-site.xml", settings)
        ready = "log4j.logger.org.apache.hadoop.hbase.master.HMaster=INFO\n"
        (self.folder / "log4j.properties").write_text(LOGGING + ready)


@pytest.fixture(scope="session")
def hbase(tmp_path_factory):
    with HBase(tmp_path_factory.mktemp("hbase")) as server:
        yield server


@pytest.fixture(scope="session")
def labelled_hbase(tmp_path_factory):
    with HBase(tmp_path_factory.mktemp("hbase"), auths=("A", "B", "C", "top secret")) as server:
        yield server
