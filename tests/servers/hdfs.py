"""A real HDFS: Hadoop's MiniDFSCluster, from Maven.

`hdfs` is the URL of a new folder.
"""

import itertools

import pytest
from servers.process import LOOPBACK, Server, free_ports, java

from stepgraph.stores.tables.jars import classpath

VERSION = "3.4.1"
JARS = (
    f"org.apache.hadoop:hadoop-hdfs:{VERSION}",
    f"org.apache.hadoop:hadoop-hdfs:{VERSION}:tests",
    f"org.apache.hadoop:hadoop-hdfs-client:{VERSION}",
    f"org.apache.hadoop:hadoop-common:{VERSION}",
    f"org.apache.hadoop:hadoop-common:{VERSION}:tests",
    "junit:junit:4.13.2",
    "org.mockito:mockito-core:4.11.0",
)

_folders = (f"folder{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def hdfs_server(tmp_path_factory):
    """The running server, whose `url` is that of its root."""
    folder = tmp_path_factory.mktemp("hdfs")
    (port,) = free_ports(1)
    details = folder / "details.json"
    settings = {
        "hdfs.minidfs.basedir": folder / "data",
        "dfs.blocksize": 16 << 20,
        "dfs.heartbeat.interval": 1,
    }
    command = java(
        classpath(*JARS),
        "org.apache.hadoop.test.MiniDFSClusterManager",
        *("-format", "-nnport", port, "-writeDetails", details),
        *(word for name, value in settings.items() for word in ("-D", f"{name}={value}")),
        options=["-Xmx512m", "-XX:TieredStopAtLevel=1"],
    )
    with Server(command, folder / "hdfs.log", ports=[port], ready=details.exists) as server:
        server.url = f"hdfs://{LOOPBACK}:{port}"
        yield server


@pytest.fixture
def hdfs(hdfs_server):
    from hdfs_native import Client

    folder = f"/{next(_folders)}"
    Client(hdfs_server.url).mkdirs(folder, 0o755, True)
    return hdfs_server.url + folder
