"""A real Spark cluster on this machine: a master, and two executors in processes of their own."""

import contextlib
import os
import sys
import time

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
}
QUICK_START = {
    "spark.locality.wait": "0",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}
ENVIRONMENT = {
    "SPARK_LOCAL_IP": LOOPBACK,
    "SPARK_LOCAL_HOSTNAME": "localhost",
    "PYSPARK_PYTHON": sys.executable,
}
PASSED_ON = ("AWS_", "ACCUMULO_", "NO_PROXY")
"""The variables by which other fixtures lead clients to their servers."""


def executors():
    """The executors' processes."""
    own = set(psutil.Process().children(recursive=True))
    main = "org.apache.spark.executor.CoarseGrainedExecutorBackend"
    everyone = psutil.process_iter(["cmdline"], ad_value=[])
    return [each for each in everyone if each in own and main in each.info["cmdline"]]


@contextlib.contextmanager
def running(folder, settings):
    """A session on loopback, which keeps all its files in a folder."""
    import pyspark
    from pyspark.sql import SparkSession

    # The cluster's workers keep their files under its home, so it gets one of its own.
    for name in ("jars", "python", "bin"):
        (folder / name).symlink_to(os.path.join(pyspark.__path__[0], name))
    (folder / "RELEASE").touch()
    home = {
        "SPARK_HOME": folder,
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_DIRS": folder / "local",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (ENVIRONMENT | home).items():
            patch.setenv(name, str(value))
        session = SparkSession.builder.config(map=settings).getOrCreate()
    with session:
        context, deadline = session.sparkContext, time.monotonic() + 120
        members = 3 if context.master.startswith("local-cluster") else 1  # with the driver
        while len(context._jsc.sc().statusTracker().getExecutorInfos()) < members:
            assert time.monotonic() < deadline, "the executors did not start"
            time.sleep(0.1)
        java = psutil.Process(context._gateway.proc.pid)
        assert_loopback([java, *java.children(recursive=True)])
        session.folder = folder
        yield session


@pytest.fixture(scope="session")
def spark_session(tmp_path_factory):
    with running(tmp_path_factory.mktemp("spark"), SETTINGS | QUICK_START) as session:
        yield session


@pytest.fixture
def spark(spark_session):
    """The session. Its executors get the variables of the fixtures that were set up before this.

    That is what `spark.executorEnv.NAME` does, which can be set only as a session starts.
    """
    variables = {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
    spark_session.sparkContext.environment.update(variables)
    return spark_session
