"""The engine of a cluster. Spark schedules, shuffles and retries; a shard runs as it does locally.

Start at `stages`, the one way in which work is given to Spark. `loading` and `placing` make a
`graph`, `rounds` runs a program on it, and `outcome` makes a table of what that leaves.
"""

from importlib.util import find_spec

from stepgraph.errors import InputError

if not (find_spec("pyspark") and find_spec("pyarrow")):
    raise InputError("the spark engine needs PySpark and PyArrow: install stepgraph[spark]")
