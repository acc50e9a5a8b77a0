"""Run a server for a trial, from `tests/`: `python -m servers hbase|accumulo [TABLE]...`."""

import argparse
import contextlib
import shlex
import signal
import tempfile
from pathlib import Path

from servers.accumulo import Accumulo
from servers.hbase import HBase

SERVERS = {"hbase": HBase, "accumulo": Accumulo}

parser = argparse.ArgumentParser("python -m servers", description="Run a server until Ctrl-C.")
parser.add_argument("server", choices=SERVERS)
parser.add_argument("tables", nargs="*", default=["graph", "marks"], help="the tables to create")
arguments = parser.parse_args()
for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
    signal.signal(ending, signal.default_int_handler)

with (
    contextlib.suppress(KeyboardInterrupt),
    tempfile.TemporaryDirectory() as folder,
    SERVERS[arguments.server](Path(folder)) as server,
):
    for name, value in server.environment.items():
        print(f"export {name}={shlex.quote(value)}")
    for table in arguments.tables:
        print(server.url(server.create(table)))
    print("Ready. Ctrl-C stops the server and deletes its data.", flush=True)
    while True:
        signal.pause()
