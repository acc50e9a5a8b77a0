"""The edges as a program's rounds need them, cached on the executors.

A round streams its shard's edges from the JVM to Python, so it is given no more than it will use:
those by source to push messages, or those by target to pull them.
"""

import re
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from stepgraph.compiler.schema import Schema
from stepgraph.engines.spark.ids import SparkIds
from stepgraph.engines.spark.routing import by_owner, edges_from, owners_of, send_edges
from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.tasks import Post
from stepgraph.errors import ProgramError
from stepgraph.graph.csr import count_targets
from stepgraph.graph.shard import Direction, Shard
from stepgraph.runtime.plan import plan_for

if TYPE_CHECKING:
    from stepgraph.engines.spark.graph import SparkGraph


class _Numbers:
    """Stands in for a shard's ids in an error message, which `with_ids` then completes."""

    def __init__(self, first: int) -> None:
        self._first = first

    def at(self, positions: pl.Series) -> pl.Series:
        return "⟪" + (positions + self._first).cast(pl.String) + "⟫"


def with_ids(error: ProgramError, ids: SparkIds) -> ProgramError:
    def named(number: re.Match[str]) -> str:
        return repr(ids.at(pl.Series([int(number[1])]))[0])

    return type(error)(re.sub(r"'⟪(\d+)⟫'", named, str(error)))


class Topology:
    """Its stages have the record "edges", and are made when a round first needs them."""

    def __init__(self, graph: "SparkGraph", schema: Schema) -> None:
        plan, self._graph, columns = plan_for(schema), graph, schema.edge_columns
        self._route = schema.direction, columns if plan.has_along else ()
        self._walked = [
            (side, columns)
            for name, side in (("edges", "out"), ("in_edges", "in"))
            if name in schema.uses
        ]
        self._types = {name: graph.profile.edge_types[name] for name in columns}
        self._needs_edges = schema.needs_incoming
        self._needs_degrees = plan.topological or "in_degree" in schema.uses
        self.can_pull = plan.pulls and plan.combines and not plan.sends and not self._walked
        self.can_pull &= graph.shards.width > 1

    @cached_property
    def _incoming(self) -> list[Stage]:
        shards = self._graph.shards.cached()
        if shards.width == 1 or not (self._needs_edges or self._needs_degrees):
            return []
        task = partial(_send_reversed, tuple(self._types)) if self._needs_edges else _send_degrees
        return [shards.then(task, width=shards.width)]

    def _stage(self, pull: bool) -> Stage:
        types = self._types if self._needs_edges else None
        task = partial(_prepare, self._route, self._walked, types, self._needs_degrees, pull)
        return self._graph.shards.then(task, *self._incoming).cached()

    @cached_property
    def pushed(self) -> Stage:
        return self._stage(pull=False)

    @cached_property
    def pulled(self) -> Stage:
        return self._stage(pull=True)

    def uncache(self) -> None:
        for name in vars(self).keys() & {"pushed", "pulled"}:
            vars(self)[name].uncache()


def _send_reversed(columns: tuple[str, ...], post: Post) -> None:
    shard: Shard = post.one("shard")
    out = shard.out.only(columns)
    sources = out.sources().astype(out.targets.dtype) + out.targets.dtype.type(shard.first)
    send_edges(post, "reversed", shard.bounds, out.targets, sources, out.columns)


def _send_degrees(post: Post) -> None:
    shard: Shard = post.one("shard")
    route = shard.route("out")
    vertices = np.append(np.arange(shard.first, shard.first + shard.size), route.ghosts)
    counts = count_targets(route.targets, len(vertices))
    for owner, own in by_owner(owners_of(vertices, shard.bounds)):
        post.send(
            owner, "degrees", ((vertices[own] - shard.bounds[owner]).astype(np.uint32), counts[own])
        )


def _prepare(
    route: tuple[Direction, tuple[str, ...]],
    walked: list[Any],
    types: Any,
    degrees: bool,
    pull: bool,
    post: Post,
) -> None:
    shard: Shard = replace(post.one("shard"), _indexes={})
    if shard.whole:
        post.keep("edges", replace(shard, nodes={}))
        return
    if types is not None:
        shard = replace(shard, incoming=edges_from(post, "reversed", shard.bounds, types))
    elif degrees:
        counts = np.zeros(shard.size, np.uint32)
        for vertices, more in post.all("degrees"):
            counts[vertices] += more
        shard = replace(shard, given_in_degrees=counts)
    for side in ("in", "out") if degrees else ():
        shard.degrees(side)
    for each in (route, *walked):
        shard.route(*each)
    post.keep("edges", shard.for_rounds(_Numbers(shard.first), route if pull else None))
