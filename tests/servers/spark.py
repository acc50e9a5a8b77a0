"""A real Spark cluster on this machine: a master, and two executors in processes of their own."""

import os
import sys

import psutil
import pytest
from servers.process import LOOPBACK, assert_loopback

SETTINGS = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.driver.host": LOOPBACK,
    "spark.driver.bindAddress": LOOPBACK,
    "spark.ui.enabled": "false",
    "spark.master.rest.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.sql.shuffle.partitions": "2",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


def executors():
    """The executors' processes."""
    children = psutil.Process().children(recursive=True)
    return [
        child
        for child in children
        if any("CoarseGrainedExecutorBackend" in word for word in child.cmdline())
    ]


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    import pyspark
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    # The cluster's workers keep their files under its home, so it gets one of its own.
    for name in ("jars", "python", "bin"):
        (folder / name).symlink_to(os.path.join(pyspark.__path__[0], name))
    (folder / "RELEASE").touch()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "SPARK_HOME": folder,
            "SPARK_SCALA_VERSION": "2.13",
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "SPARK_LOCAL_DIRS": folder / "local",
            "PYSPARK_PYTHON": sys.executable,
        }.items():
            patch.setenv(name, str(value))
        session = SparkSession.builder.config(map=SETTINGS).getOrCreate()
    session.folder = folder
    session.range(2).count()
    java = psutil.Process(session.sparkContext._gateway.proc.pid)
    assert_loopback([java, *java.children(recursive=True)])
    yield session
    session.stop()
