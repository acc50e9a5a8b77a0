"""The engine of a cluster. Spark schedules, shuffles and retries; the shards run as they do locally."""

from importlib.util import find_spec

from stepgraph.errors import InputError

if not (find_spec("pyspark") and find_spec("pyarrow")):
    raise InputError("the spark engine needs PySpark and PyArrow: install stepgraph[spark]")
