"""A real S3 server: SeaweedFS, from conda-forge.

`s3` is the URL of a new bucket. While a test has it, the environment leads every client, child
processes included, to this server.
"""

import itertools
import json
import os
import shutil
import socket
import subprocess

import platformdirs
import pytest
from servers.process import LOOPBACK, Server

KEY, SECRET = "tester", "never/print+this"
GRPC_OFFSET = 10_000

_buckets = (f"bucket{number}" for number in itertools.count())


def _weed():
    prefix = platformdirs.user_cache_path("stepgraph") / "seaweedfs"
    if not (prefix / "bin" / "weed").exists():
        if found := shutil.which("weed"):
            return found
        install = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "seaweedfs"]
        subprocess.run(install, check=True)
    return prefix / "bin" / "weed"


def _port_pairs(count):
    """SeaweedFS also takes each port plus 10000. All lie below those the system lends."""

    def is_free(port):
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError:
            return False
        return True

    ports = range(12_000 + os.getpid() % 1000 * 8, 22_000)
    free = (port for port in ports if is_free(port) and is_free(port + GRPC_OFFSET))
    return list(itertools.islice(free, count))


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """The running server, whose `environment` leads a client to it."""
    folder = tmp_path_factory.mktemp("s3")
    login = {"accessKey": KEY, "secretKey": SECRET}
    identity = {"name": KEY, "credentials": [login], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "users.json").write_text(json.dumps({"identities": [identity]}))
    master, volume, filer, port = _port_pairs(4)
    command = [
        *(_weed(), "server", f"-dir={folder}", f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}"),
        *(f"-master.port={master}", f"-volume.port={volume}", f"-filer.port={filer}"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=1000"),
        *("-s3", f"-s3.port={port}", f"-s3.config={folder / 'users.json'}"),
        *("-s3.port.iceberg=0",),
    ]
    with Server(command, folder / "weed.log", ports=[master, volume, filer, port]) as server:
        server.environment = {
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": LOOPBACK,
        }
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    from s3fs import S3FileSystem

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    bucket = next(_buckets)
    S3FileSystem(skip_instance_cache=True).mkdir(bucket)
    return f"s3://{bucket}"
