"""Getting a user's objects to the executors, with the modules of their own that they need."""

import copy
import linecache
import site
import sys
import sysconfig
import threading
import uuid
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

from pyspark import SparkContext, cloudpickle

from stepgraph.compiler import declarations
from stepgraph.compiler.codes import Labels, RunCodes
from stepgraph.compiler.schema import Schema
from stepgraph.engines.spark.ids import KnownIds
from stepgraph.engines.spark.jvm import when_unused
from stepgraph.errors import ProgramError
from stepgraph.graph.build import Profile
from stepgraph.model.program import BaseProgram
from stepgraph.runtime.job import Job

_lock = threading.Lock()
_opened: dict[str, Any] = {}
_MOST_OPENED = 4


def _own_modules() -> list[ModuleType]:
    """Those that are not installed, which an executor cannot be expected to have."""
    paths = sysconfig.get_paths()
    installed = (paths["stdlib"], *site.getsitepackages(), site.getusersitepackages())
    return [
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in ("stepgraph", "pyspark", "py4j", "__main__")
        and isinstance(module, ModuleType)
        and module.__name__ == name
        and str(file := vars(module).get("__file__")).endswith(".py")
        and not str(file).startswith(installed)
    ]


class Shipment:
    """An object that each executor fetches once, and each of its workers unpickles once."""

    def __init__(self, context: SparkContext, content: object) -> None:
        with _lock:
            registered = cloudpickle.list_registry_pickle_by_value()
            modules = [module for module in _own_modules() if module.__name__ not in registered]
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
            try:
                pickled = cloudpickle.dumps(content)
            except Exception as error:
                raise ProgramError(f"this cannot be sent to Spark's executors: {error}") from error
            finally:
                for module in modules:
                    cloudpickle.unregister_pickle_by_value(module)
        self._name, self._broadcast = uuid.uuid4().hex, context.broadcast(pickled)
        when_unused(self, self._broadcast.destroy)

    def open(self) -> Any:
        if self._name not in _opened:
            while len(_opened) >= _MOST_OPENED:
                del _opened[next(iter(_opened))]
            _opened[self._name] = cloudpickle.loads(self._broadcast.value)
        return _opened[self._name]


@dataclass
class TravellingJob:
    """What an executor needs to read a program as the driver did."""

    program: BaseProgram
    profile: Profile
    labels: Labels
    hints: dict[type, dict[str, Any]]
    sources: dict[str, list[str]]
    schema: Schema | None = None

    @classmethod
    def of(cls, job: Job, profile: Profile) -> "TravellingJob":
        program, schema = copy.copy(job.program), job.schema
        needed = schema.parameters.keys() | schema.constants.keys()
        vars(program).update(dict.fromkeys(vars(program).keys() - needed))
        files = {function.__code__.co_filename for function in schema.functions}
        sources = {file: linecache.getlines(file) for file in files}
        return cls(
            program, replace(profile, locate_negative=None), job.labels, schema.hints, sources
        )

    def job(self, known: KnownIds) -> Job:
        if self.schema is None:
            declarations.RESOLVED.update(self.hints)
            linecache.cache.update(
                {file: (0, None, lines, file) for file, lines in self.sources.items()}
            )
            self.schema = Schema(self.program, self.profile)
        return Job(self.program, self.schema, self.labels, RunCodes(self.labels, known))
