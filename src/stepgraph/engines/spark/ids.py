"""The ids of a graph on Spark, of which the driver learns only the few that it asks about."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stepgraph.engines.interface import holding
from stepgraph.engines.spark.stages import Stage
from stepgraph.graph.ids import Ids
from stepgraph.graph.shard import Shard
from stepgraph.native import Span


def each_shard(shards: Stage, question: Callable[[Shard], Any]) -> list[Any]:
    """A small answer from each."""
    with holding():
        return shards.cached().then(lambda post: question(post.one("shard"))).run()


def ends_of(ids: Ids) -> list[Any]:
    """The least and the greatest, if there are any."""
    return ids.at(pl.Series([0, len(ids) - 1])).to_list() if len(ids) else []


@dataclass
class KnownIds:
    """Those that the driver has looked up, which are all that a program's tasks are given."""

    numbers: dict[str, int | None] = field(default_factory=dict)
    """By the `repr` of the id as it was given."""

    def position(self, given: object) -> int | None:
        return self.numbers[repr(given)]


@dataclass
class SparkIds:
    """Looks ids up on the executors, unless they are consecutive integers."""

    shards: Stage
    dtype: pl.DataType
    vertices: int
    ends: list[list[Any]]
    """Each shard's `ends_of`."""
    known: KnownIds = field(default_factory=KnownIds)
    _seen: dict[int, Any] = field(default_factory=dict)

    @cached_property
    def consecutive(self) -> Ids | None:
        ends = [end for own in self.ends for end in own]
        least, greatest = (ends[0], ends[-1]) if ends else (0, -1)
        if self.dtype != pl.String and greatest - least + 1 == self.vertices:
            return Ids(range(least, greatest + 1))
        return None

    @property
    def owners(self) -> Callable[[pl.Series], Span]:
        """A function, for a task, from ids to the shards that would hold them."""
        filled = np.array([index for index, ends in enumerate(self.ends) if ends] or [0])
        cuts = pl.Series([self.ends[index][0] for index in filled[1:]], dtype=self.dtype)
        return lambda ids: filled[cuts.search_sorted(ids, side="right").to_numpy()]

    def learn(self, given: list[Any]) -> None:
        """Look up several at once."""
        numbers = self.known.numbers
        new = {repr(each): each for each in given if repr(each) not in numbers}

        def find(shard: Shard) -> dict[str, int]:
            places = {key: shard.ids.position(each) for key, each in new.items()}
            return {key: shard.first + at for key, at in places.items() if at is not None}

        if (consecutive := self.consecutive) is not None:
            numbers |= {key: consecutive.position(each) for key, each in new.items()}
        elif new:
            found = each_shard(self.shards, find)
            numbers |= dict.fromkeys(new) | {key: at for own in found for key, at in own.items()}

    def position(self, given: object) -> int | None:
        self.learn([given])
        return self.known.position(given)

    def at(self, numbers: pl.Series) -> pl.Series:
        new = sorted(set(numbers.drop_nulls()) - self._seen.keys())

        def own(shard: Shard) -> list[Any]:
            places = pl.Series(new) - shard.first
            return shard.ids.at(places.filter(places.is_between(0, shard.size - 1))).to_list()

        if (consecutive := self.consecutive) is not None:
            return consecutive.at(numbers)
        if new:
            found = [id for ids in each_shard(self.shards, own) for id in ids]
            self._seen |= zip(new, found, strict=True)
            self.known.numbers |= zip(map(repr, found), new, strict=True)
        return pl.Series(numbers.name, [self._seen.get(number) for number in numbers], self.dtype)
