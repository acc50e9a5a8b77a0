"""A real YARN: Hadoop's MiniYARNCluster, from Maven, with one node manager.

The class has no `main`, so the fixture runs this file, which starts it through JPype.
"""

import os
import signal
import sys
from pathlib import Path

import pytest
from servers.process import LOOPBACK, Server, free_ports, hadoop_xml

from stepgraph.stores.tables.jars import classpath

VERSION = "3.4.1"
JARS = (
    f"org.apache.hadoop:hadoop-yarn-server-tests:{VERSION}:tests",
    f"org.apache.hadoop:hadoop-yarn-server-resourcemanager:{VERSION}",
    f"org.apache.hadoop:hadoop-yarn-server-nodemanager:{VERSION}",
    f"org.apache.hadoop:hadoop-common:{VERSION}",
    f"org.apache.hadoop:hadoop-common:{VERSION}:tests",
    "junit:junit:4.13.2",
)
SERVICES = ("", "scheduler.", "resource-tracker.", "admin.", "webapp.")


class Yarn(Server):
    """spark-submit finds it by its `environment` and `settings`."""

    def __init__(self, folder):
        import pyspark

        ports = free_ports(len(SERVICES))
        addresses = {
            f"yarn.resourcemanager.{service}address": f"{LOOPBACK}:{port}"
            for service, port in zip(SERVICES, ports, strict=True)
        }
        site = {
            "yarn.minicluster.fixed.ports": "true",
            "yarn.minicluster.use-rpc": "true",
            "yarn.resourcemanager.hostname": LOOPBACK,
            "yarn.nodemanager.hostname": LOOPBACK,
            "yarn.nodemanager.bind-host": LOOPBACK,
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.scheduler.minimum-allocation-mb": 128,
            "yarn.scheduler.capacity.root.queues": "default",
            "yarn.scheduler.capacity.root.default.capacity": 100,
        }
        hadoop_xml(folder / "yarn-site.xml", addresses | site)
        self.environment = {"HADOOP_CONF_DIR": str(folder)}
        self.settings = {
            "spark.master": "yarn",
            "spark.executor.instances": 2,
            "spark.yarn.jars": f"local:{pyspark.__path__[0]}/jars/*",
            "spark.yarn.stagingDir": (folder / "staging").as_uri(),
        }
        for scope in ("executorEnv", "yarn.appMasterEnv"):
            self.settings[f"spark.{scope}.SPARK_LOCAL_IP"] = LOOPBACK
            self.settings[f"spark.{scope}.SPARK_LOCAL_HOSTNAME"] = "localhost"
        command = [sys.executable, "-m", __name__, f"{folder}{os.pathsep}{classpath(*JARS)}"]
        super().__init__(
            command,
            folder / "yarn.log",
            ports=ports,
            ready=(folder / "ready").exists,
            env={"PYTHONPATH": str(Path(__file__).parents[1])},
        )


@pytest.fixture
def yarn(tmp_path_factory):
    with Yarn(tmp_path_factory.mktemp("yarn")) as server:
        yield server


def serve(jars):
    import jpype

    jpype.startJVM(
        "-Djava.net.preferIPv4Stack=true",
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        f"-Djava.io.tmpdir={Path.cwd()}",
        classpath=jars.split(os.pathsep),
    )
    cluster = jpype.JClass("org.apache.hadoop.yarn.server.MiniYARNCluster")("trial", 1, 1, 1)
    cluster.init(jpype.JClass("org.apache.hadoop.yarn.conf.YarnConfiguration")())
    cluster.start()
    assert cluster.waitForNodeManagersToConnect(60_000)
    Path("ready").touch()
    while True:
        signal.pause()


if __name__ == "__main__":
    serve(sys.argv[1])
