"""A real Accumulo: ZooKeeper, a manager and a tablet server, each a process.

Cells are put and checked one at a time through the client's ordinary calls, which share nothing
with the product's codecs.
"""

import os
import secrets
import subprocess

import pytest
from jpype import JByte
from servers.process import LOOPBACK, Database, Server, free_ports, java, zookeeper

from stepgraph.stores.tables import accumulo as product
from stepgraph.stores.tables.jars import classpath

SERVER = (
    "org.apache.accumulo:accumulo-minicluster:2.1.4",
    "io.dropwizard.metrics:metrics-core:3.2.6",
    "org.slf4j:slf4j-simple:2.0.17",
)
INSTANCE = "trial"


class Accumulo(Database):
    auths = ("A", "B", "C", "top secret")

    def __init__(self, folder):
        super().__init__(folder)
        self.environment = {"ACCUMULO_CONF_DIR": str(folder / "client")}
        self.properties = folder / "client" / "accumulo-client.properties"
        self.password = secrets.token_hex()
        self.port, self.manager_port, self.tablet_port = free_ports(3)

    def _start(self):
        self.load = product.Accumulo.client()
        self._configure()
        self.enter_context(zookeeper(classpath(*SERVER), self.folder, self.port))
        init = ["--instance-name", INSTANCE, "--user", "root", "--password", self.password]
        with (self.folder / "init.log").open("w") as log:
            subprocess.run(self._command("init", *init), stdout=log, stderr=log, check=True)
        self.tablets = self.enter_context(self._daemon("tserver", self.tablet_port))
        self.enter_context(self._daemon("manager", self.manager_port))
        builder = self._class("client.Accumulo").newClient().from_(str(self.properties))
        self.client = self.enter_context(builder.build())
        self.tables = self.client.tableOperations()
        self.client.securityOperations().changeUserAuthorizations("root", self._auths(None))

    def url(self, table, query=""):
        return f"accumulo://{INSTANCE}/{table}" + (f"?{query}" if query else "")

    def create(self, name=None, *, splits=(), versions=1):
        """Make a table, and return its name."""
        name = name or next(self.names)
        settings = self._class("client.admin.NewTableConfiguration")()
        if versions > 1:
            settings.withoutDefaultIterators()
        if splits:
            settings.withSplits(self._sorted(splits))
        self.tables.create(name, settings)
        return name

    def put(self, table, rows, *, label="", time=None):
        """Store `{row: {"family:qualifier": value}}`, where each part is text or bytes."""
        with self.client.createBatchWriter(table) as writer:
            for row, cells in rows.items():
                mutation = self._class("data.Mutation")(JByte[:](os.fsencode(row)))
                for column, value in cells.items():
                    self._at(mutation, column, label, time).put(JByte[:](os.fsencode(value)))
                writer.addMutation(mutation)

    def delete(self, table, row, column, *, time=None):
        mutation = self._class("data.Mutation")(row)
        with self.client.createBatchWriter(table) as writer:
            writer.addMutation(self._at(mutation, column, "", time).delete())

    def rows(self, table, *, auths=None):
        """The table in the form that `put` takes, as a holder of `auths` (or all) sees it."""
        found = {}
        with self.client.createScanner(table, self._auths(auths)) as scanner:
            for entry in scanner:
                key = entry.getKey()
                row, family, qualifier = (
                    os.fsdecode(bytes(part.copyBytes()))
                    for part in (key.getRow(), key.getColumnFamily(), key.getColumnQualifier())
                )
                value = os.fsdecode(bytes(entry.getValue().get()))
                found.setdefault(row, {}).setdefault(f"{family}:{qualifier}", value)
        return found

    def flush(self, table):
        self.tables.flush(table, None, None, True)

    def split(self, table, row):
        self.tables.addSplits(table, self._sorted([row]))

    def restart(self):
        """Kill the tablet server, and start another."""
        self.tablets.stop()
        self.tablets.start()

    def _class(self, name):
        return self.load(f"org.apache.accumulo.core.{name}")

    def _auths(self, auths):
        return self._class("security.Authorizations")(*self.auths if auths is None else auths)

    def _sorted(self, rows):
        return self.load("java.util.TreeSet")([*map(self.load("org.apache.hadoop.io.Text"), rows)])

    def _at(self, mutation, column, label, time):
        family, qualifier = map(JByte[:], os.fsencode(column).split(b":", 1))
        cell = mutation.at().family(family).qualifier(qualifier).visibility(label)
        return cell if time is None else cell.timestamp(time)

    def _command(self, *arguments):
        options = ["-Xmx2g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        path = os.pathsep.join([str(self.folder), classpath(*SERVER)])
        return java(path, "org.apache.accumulo.start.Main", *arguments, options=options)

    def _daemon(self, name, port):
        return Server(self._command(name), self.folder / f"{name}.log", ports=[port])

    def _configure(self):
        server = {
            "instance.volumes": (self.folder / "data").as_uri(),
            "instance.zookeeper.host": f"{LOOPBACK}:{self.port}",
            "instance.zookeeper.timeout": "6s",
            "instance.secret": secrets.token_hex(),
            "rpc.bind.addr": LOOPBACK,
            "manager.port.client": self.manager_port,
            "manager.recovery.delay": "0s",
            "tserver.port.client": self.tablet_port,
            "tserver.memory.maps.native.enabled": "false",
            "tserver.session.idle.max": f"{self.scanner_seconds}s",
        }
        client = {
            "instance.name": INSTANCE,
            "instance.zookeepers": f"{LOOPBACK}:{self.port}",
            "auth.type": "password",
            "auth.principal": "root",
            "auth.token": self.password,
        }
        self.properties.parent.mkdir()
        for path, settings in (
            (self.folder / "accumulo.properties", server),
            (self.properties, client),
        ):
            path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))


@pytest.fixture(scope="session")
def accumulo(tmp_path_factory):
    with (
        Accumulo(tmp_path_factory.mktemp("accumulo")) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server
