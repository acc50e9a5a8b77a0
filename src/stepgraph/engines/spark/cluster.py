"""Finding a Spark session, or starting one."""

import atexit
import os
import shutil
import sys
import tempfile
import warnings

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from stepgraph.errors import InputError
from stepgraph.native import memory

_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
_QUIET = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
}


def session(master: str | None = None) -> SparkSession:
    """The active session, or spark-submit's, or one on `master`, or one on this machine alone.

    A session that this starts stays open for later jobs, until the process ends.
    """
    found = SparkSession.getActiveSession() or SparkSession._instantiatedSession
    if found is not None:
        if not hasattr(found, "sparkContext"):
            raise InputError("the spark engine needs a classic session, not one of Spark Connect")
        if master not in (None, found.sparkContext.master):
            raise InputError(
                "a Spark session on another master is open: stop it, or leave out master"
            )
        return found
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    settings = (
        {"spark.master": master} if master else {} if submitted else {"spark.master": "local[*]"}
    )
    if not submitted:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings["spark.app.name"] = "stepgraph"
    if not submitted and settings["spark.master"].startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("SPARK_LOCAL_HOSTNAME", "localhost")
        settings |= _LOOPBACK | _QUIET
        settings["spark.driver.memory"] = f"{max(memory.available() // 3 >> 20, 1024)}m"
        settings["spark.driver.defaultJavaOptions"] = f'"-Djava.io.tmpdir={_private_folder()}"'
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            return SparkSession.builder.config(map=dict(settings)).getOrCreate()
    except PySparkRuntimeError as error:
        raise InputError(f"Spark did not start: {error} It needs Java 17 or later") from error


def _private_folder() -> str:
    """For Spark's shuffle files, which hold the graph and which any user could otherwise read."""
    folder = tempfile.mkdtemp(prefix="stepgraph-spark-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
