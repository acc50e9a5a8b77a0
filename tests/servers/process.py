"""A real server as a child process: on loopback alone, logged to a file, and always stopped."""

import contextlib
import faulthandler
import ipaddress
import itertools
import os
import signal
import socket
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import psutil

LOOPBACK = "127.0.0.1"


def free_ports(count):
    """Distinct ports on which nothing listens just now."""
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


class Server:
    """A command in a process group of its own. Use it in `with`, or call `start` and `stop`.

    It counts as up once it listens on all of `ports` and `ready()` is true.
    """

    def __init__(self, command, log, *, ports=(), ready=lambda: True, env=None, timeout=120):
        self.command = [str(word) for word in command]
        self.log = Path(log)
        self.ports = set(ports)
        self.ready = ready
        self.env = os.environ | (env or {})
        self.timeout = timeout

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.log.parent,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        try:
            self.wait_until(lambda: self.ports <= self.assert_loopback() and self.ready())
            self.assert_loopback()
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """Kill the whole group, and wait until its ports are free."""
        members = self.members()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        psutil.wait_procs(members, timeout=5)

    def wait_until(self, condition):
        """Poll `condition`. Fail with the end of the log if the server dies or time runs out."""
        deadline = time.monotonic() + self.timeout
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                ending = self.log.read_text(errors="replace")[-4000:]
                raise RuntimeError(f"the server is not up; {self.log} ends:\n{ending}")
            time.sleep(0.2)

    def members(self):
        """The server's process and all that it started."""
        try:
            leader = psutil.Process(self.process.pid)
            return [leader, *leader.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []

    def assert_loopback(self):
        """Check that the server listens on loopback alone, and return its ports."""
        return assert_loopback(self.members())


class Database(contextlib.ExitStack):
    """Some servers that run while in `with`. A client finds them by the `environment`.

    A subclass's `_start` enters each of them on this stack.
    """

    scanner_seconds = 3

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.environment = {}
        self.names = (f"table{number}" for number in itertools.count())

    def __enter__(self):
        faulthandler.disable()  # a JVM handles SIGSEGV as part of its ordinary work
        # The default local file system buffers the log, which a killed server would then lose.
        raw = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem"}
        hadoop_xml(self.folder / "core-site.xml", raw)
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self


def assert_loopback(processes):
    """Check that some processes listen on loopback alone, and return their ports."""
    ports = set()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            for connection in process.net_connections("tcp"):
                if connection.status == psutil.CONN_LISTEN:
                    host = ipaddress.ip_address(connection.laddr.ip.removeprefix("::ffff:"))
                    assert host.is_loopback, f"{process.name()} listens on {connection.laddr}"
                    ports.add(connection.laddr.port)
    return ports


def java(classpath, main, *arguments, options=()):
    """The command that runs a Java main class, on IPv4 so that addresses are as configured."""
    return ["java", "-Djava.net.preferIPv4Stack=true", *options, "-cp", classpath, main, *arguments]


def hadoop_xml(path, settings):
    """Write a Hadoop configuration file."""
    root = ElementTree.Element("configuration")
    for name, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.ElementTree(root).write(path)


def zookeeper(classpath, folder, port):
    """A lone ZooKeeper, with a short tick so that a killed member is soon missed."""
    settings = folder / "zoo.cfg"
    settings.write_text(
        f"dataDir={folder / 'zookeeper'}\nclientPortAddress={LOOPBACK}\nclientPort={port}\n"
        "tickTime=500\nmaxClientCnxns=0\nadmin.enableServer=false\nforceSync=no\n"
    )
    main = "org.apache.zookeeper.server.ZooKeeperServerMain"
    command = java(classpath, main, settings, options=["-Xmx256m", "-XX:TieredStopAtLevel=1"])
    return Server(command, folder / "zookeeper.log", ports=[port])
