"""The Java clients in this process, and loops over their cells that never return to Python."""

import functools
import glob
import itertools
import os
import subprocess
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgraph.errors import StepgraphError
from stepgraph.stores.tables import jars

try:
    import jpype
    from jpype import JClass
except ImportError:
    raise StepgraphError(
        "tables need JPype: install stepgraph's `hbase` or `accumulo` extra"
    ) from None

BATCH_BYTES = 8 << 20
"""About how much crosses between Java and Python at a time."""

JavaError = jpype.JException

_OPENED = ("java.lang", "java.nio", "sun.nio.ch", "jdk.internal.misc")
_starting = threading.Lock()


class Client:
    """Loads one client's classes. Each has its own loader, so their libraries cannot clash.

    The jars are those of the installation at `$NAME_HOME`, or else of the Maven `coordinates`.
    """

    def __init__(self, name: str, *coordinates: str) -> None:
        folders = [os.environ.get(f"{product.upper()}_CONF_DIR") for product in (name, "hadoop")]
        home = os.environ.get(f"{name.upper()}_HOME")
        with _starting:
            found = _installed(Path(home, "bin", name)) if home else jars.classpath(*coordinates)
            self._loader = _loader(*filter(None, [*folders, *found.split(os.pathsep)]))

    def __call__(self, name: str) -> Any:
        # Hadoop looks for its configuration files and plug-ins through the calling thread.
        JClass("java.lang.Thread").currentThread().setContextClassLoader(self._loader)
        return JClass(name, loader=self._loader)


@functools.cache
def _installed(launcher: Path) -> str:
    try:
        return subprocess.check_output([launcher, "classpath"], text=True).strip()
    except (OSError, subprocess.CalledProcessError) as error:
        raise StepgraphError(f"`{launcher} classpath` did not list the jars: {error}") from None


@functools.cache
def _loader(*classpath: str) -> Any:
    if not jpype.isJVMStarted():
        opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED]
        try:  # -Xrs leaves signals to Python
            jpype.startJVM(*opens, "-Xrs", "-XX:+UseParallelGC", interrupt=False)
        except (OSError, ValueError) as error:
            raise StepgraphError(f"tables need Java 17 or later, at JAVA_HOME: {error}") from None
        # As a daemon, neither this thread nor any that it starts can hold up the exit.
        JClass("java.lang.Thread").detach()
        JClass("java.lang.Thread").attachAsDaemon()
    paths = [
        path
        for entry in classpath
        for path in (sorted(glob.glob(f"{entry}.jar")) if entry.endswith("*") else [entry])
    ]
    urls = [JClass("java.io.File")(path).toURI().toURL() for path in paths]
    parent = JClass("java.lang.ClassLoader").getPlatformClassLoader()
    return JClass("java.net.URLClassLoader")(JClass("java.net.URL")[:](urls), parent)


def reason(error: Any) -> str:
    """The first line of what lies at the root of a Java exception."""
    while error.getCause() is not None:
        error = error.getCause()
    line = str(error.getMessage() or "").strip().partition("\n")[0]
    return f"{error.getClass().getSimpleName()}: {''.join(filter(str.isprintable, line[:500]))}"


def method(owner: Any, name: str, *parameters: Any, on: Any = None, given: Any = None) -> Any:
    """A handle on a method, or on the constructor `new`. `on` fixes the object that it is called
    on, and `given` its last argument."""
    handles = JClass("java.lang.invoke.MethodHandles")
    types = [JClass(kind) if isinstance(kind, str) else kind for kind in parameters]
    if name == "new":
        return handles.publicLookup().unreflectConstructor(owner.class_.getConstructor(*types))
    handle = handles.publicLookup().unreflect(owner.class_.getMethod(name, *types))
    if given is not None:
        handle = handles.insertArguments(handle, handle.type().parameterCount() - 1, [given])
    return handle if on is None else handle.bindTo(on)


def function(interface: str, *steps: Any) -> Any:
    """A `java.util.function` object that passes the result of each method handle to the next."""
    handles = JClass("java.lang.invoke.MethodHandles")

    def then(first: Any, second: Any) -> Any:
        returning = first.type().changeReturnType(second.type().parameterType(0))
        return handles.filterReturnValue(first.asType(returning), second)

    return JClass("java.lang.invoke.MethodHandleProxies").asInterfaceInstance(
        JClass(f"java.util.function.{interface}"), functools.reduce(then, steps)
    )


def drain(items: Any, writers: Sequence[Any], buffer: Any) -> Iterator[NDArray[np.uint8]]:
    """Give each item of a Java iterator to `writers`, and yield `buffer` whenever they fill it.

    The first item comes alone, so that a glance at a table is cheap.
    """
    rest = JClass("java.util.Spliterators").spliteratorUnknownSize(items, 0)
    for limit in itertools.chain([0], itertools.repeat(BATCH_BYTES)):
        buffer.reset()
        stream = JClass("java.util.stream.StreamSupport").stream(rest, False)
        for writer in writers:
            stream = stream.peek(writer)
        if stream.allMatch(_is_within(buffer, limit)) and not buffer.getLength():
            return
        yield np.array(memoryview(buffer.getData())[: buffer.getLength()]).view(np.uint8)


def _is_within(buffer: Any, limit: int) -> Any:
    """A predicate that ignores its argument, and says whether `buffer` has up to `limit` bytes."""
    lengths = JClass("java.time.temporal.ValueRange").of(0, limit)
    length = JClass("java.lang.invoke.MethodHandles").dropArguments(
        method(type(buffer), "getLength", on=buffer), 0, [jpype.JObject]
    )
    within = method(type(lengths), "isValidValue", jpype.JLong, on=lengths)
    return function("Predicate", length, within)


def source(data: NDArray[np.uint8]) -> Any:
    """Some bytes as a Java `DataInputStream`."""
    array = jpype.JArray.of(data.view(np.int8))
    return JClass("java.io.DataInputStream")(JClass("java.io.ByteArrayInputStream")(array))


def generate(count: int, *steps: Any) -> Any:
    """A Java stream of what a chain of method handles returns when it is called `count` times."""
    return JClass("java.util.stream.Stream").generate(function("Supplier", *steps)).limit(count)
