"""Vertex programs in a few lines of Python, compiled to machine code."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepgraph.algorithms.bfs import bfs
    from stepgraph.algorithms.communities import communities
    from stepgraph.algorithms.components import components
    from stepgraph.algorithms.diffuse import diffuse
    from stepgraph.algorithms.info import info
    from stepgraph.algorithms.mark_roots import mark_roots
    from stepgraph.algorithms.max_path import max_path
    from stepgraph.algorithms.max_search import max_search
    from stepgraph.algorithms.pagerank import pagerank
    from stepgraph.algorithms.roots import roots
    from stepgraph.algorithms.shortest_paths import shortest_paths
    from stepgraph.algorithms.triangles import triangles
    from stepgraph.api.graph import Graph, read
    from stepgraph.api.graphs import convert, generate
    from stepgraph.api.options import Options, Progress
    from stepgraph.api.result import Result
    from stepgraph.api.run import run
    from stepgraph.api.task import algorithm
    from stepgraph.errors import (
        CycleError,
        InputError,
        OutputError,
        ProgramError,
        ProgramOverflowError,
        StepgraphError,
        TooLargeError,
    )
    from stepgraph.model.files import Files
    from stepgraph.model.program import MapReduce, Program
    from stepgraph.model.values import NO_ID, Id, Max, Min, Sum, Weight, column, most_common
    from stepgraph.model.vertex import Edge, Shard, Step, Vertex
    from stepgraph.report.charts import Pictures
    from stepgraph.stores.tables import Cell, Layout, Table

__version__ = "0.1.0"
__all__ = [
    "NO_ID",
    "Cell",
    "CycleError",
    "Edge",
    "Files",
    "Graph",
    "Id",
    "InputError",
    "Layout",
    "MapReduce",
    "Max",
    "Min",
    "Options",
    "OutputError",
    "Pictures",
    "Program",
    "ProgramError",
    "ProgramOverflowError",
    "Progress",
    "Result",
    "Shard",
    "Step",
    "StepgraphError",
    "Sum",
    "Table",
    "TooLargeError",
    "Vertex",
    "Weight",
    "algorithm",
    "bfs",
    "column",
    "communities",
    "components",
    "convert",
    "diffuse",
    "generate",
    "info",
    "mark_roots",
    "max_path",
    "max_search",
    "most_common",
    "pagerank",
    "read",
    "roots",
    "run",
    "shortest_paths",
    "triangles",
]

# Names are imported on first use, so that `stepgraph --help` loads neither NumPy nor Polars.
_HOMES = {
    "algorithms.bfs": "bfs",
    "algorithms.communities": "communities",
    "algorithms.components": "components",
    "algorithms.diffuse": "diffuse",
    "algorithms.info": "info",
    "algorithms.mark_roots": "mark_roots",
    "algorithms.max_path": "max_path",
    "algorithms.max_search": "max_search",
    "algorithms.pagerank": "pagerank",
    "algorithms.roots": "roots",
    "algorithms.shortest_paths": "shortest_paths",
    "algorithms.triangles": "triangles",
    "api.graph": "Graph read",
    "api.graphs": "convert generate",
    "api.options": "Options Progress",
    "api.result": "Result",
    "api.run": "run",
    "api.task": "algorithm",
    "errors": "CycleError InputError OutputError ProgramError ProgramOverflowError StepgraphError TooLargeError",
    "model.files": "Files",
    "model.program": "MapReduce Program",
    "model.values": "NO_ID Id Max Min Sum Weight column most_common",
    "model.vertex": "Edge Shard Step Vertex",
    "report.charts": "Pictures",
    "stores.tables": "Cell Layout Table",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(f"stepgraph.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'stepgraph' has no attribute {name!r}")

    def __dir__():
        return __all__
