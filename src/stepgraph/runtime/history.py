"""What was counted and aggregated in each superstep."""

import re
from collections.abc import ItemsView, Iterator, Mapping
from enum import Enum
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from stepgraph.compiler.codes import Labels
from stepgraph.compiler.fields import Codes
from stepgraph.compiler.schema import Schema
from stepgraph.errors import ProgramOverflowError
from stepgraph.model.values import Min, Sum
from stepgraph.native import Span
from stepgraph.runtime.job import Job
from stepgraph.runtime.layout import COUNT, key_of_number, number_of_key

_LOOSE = 1024
_FEW_COUNTS, _MANY_COUNTS = 10_000, 10_000_000
_MOST_COUNTER_COLUMNS = 1000


def counter_key(labels: Labels, counter: Any) -> int | None:
    """A label's index or, below zero, a whole number."""
    name = counter.name if isinstance(counter, Enum) else str(counter)
    index = labels.index(name)
    if index is None and re.fullmatch(r"-?[0-9]{1,18}", name):
        return key_of_number(int(name))
    return index


def _exact_sum(amounts: Span) -> int:
    return int(
        amounts.sum(dtype=np.int64 if np.abs(amounts, dtype=float).sum() < 2**62 else object)
    )


class Counters(Mapping[str, int]):
    """Counts by name. One that was never counted is 0, and an enum member stands for its name."""

    def __init__(self, counted: Span, labels: Labels) -> None:
        self._counted, self._labels = counted, labels

    @cached_property
    def _sums(self) -> pl.DataFrame:
        counts = pl.DataFrame({name: self._counted[name] for name in ("label", "amount")})
        sums = counts.lazy().group_by("label").agg(pl.col("amount").cast(pl.Int128).sum())
        # Streaming starts more slowly, but is several times faster on millions of labels.
        return sums.filter(pl.col("amount") != 0).collect(
            engine="streaming" if len(counts) > _FEW_COUNTS else "in-memory"
        )

    def __getitem__(self, counter: str | int | Enum) -> int:
        key = counter_key(self._labels, counter)
        return (
            0 if key is None else _exact_sum(self._counted["amount"][self._counted["label"] == key])
        )

    def __contains__(self, counter: Any) -> bool:
        return self[counter] != 0

    def __iter__(self) -> Iterator[str]:
        return iter(self.largest(len(self)))

    def __len__(self) -> int:
        return len(self._sums)

    def __repr__(self) -> str:
        return repr(self.largest(len(self)))

    def items(self) -> ItemsView[str, int]:
        return self.largest(len(self)).items()

    def largest(self, count: int) -> dict[str, int]:
        """At most so many, in order of name: those that the program names, then the greatest."""
        if not len(self._counted):
            return {}
        named = pl.col("label").is_between(0, len(self._labels.literals) - 1)
        chosen = self._sums.top_k(count, by=[named, "amount", "label"])
        return dict(sorted((self._name(key), amount) for key, amount in chosen.iter_rows()))

    def _name(self, key: int) -> str:
        return self._labels.text(key) if key >= 0 else str(number_of_key(key))


def merged_totals(job: Job, tallies: Span) -> tuple[Any, ...]:
    """The aggregators of some lanes' tallies, as one."""
    merged = []
    for (name, (_, how)), start in zip(job.schema.totals.items(), job.no_totals, strict=True):
        values = [start, *tallies["totals"][name].tolist()]
        merged.append(sum(values) if how == Sum else min(values) if how == Min else max(values))
        if how == Sum and isinstance(merged[-1], int) and not -(2**63) <= merged[-1] < 2**63:
            raise ProgramOverflowError(f"integer overflow: Totals.{name} does not fit in 64 bits")
    return tuple(merged)


class _Totals(SimpleNamespace):
    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def shown_totals(schema: Schema, codes: Codes, totals: tuple[Any, ...]) -> Any:
    """Aggregators as attributes or by name, in the graph's own ids."""
    fields = zip(schema.totals.items(), totals, strict=True)
    return _Totals(**{name: field.unpack(item, codes) for (name, (field, _)), item in fields})


class History:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.tallies: list[Span] = []
        self.counted: list[Span] = [np.empty(0, COUNT.dtype)]
        self._counts = 0
        self.computed = 0
        """How many times a vertex has computed."""
        self.clock: list[tuple[int, float]] = [(0, 0.0)]
        """Some numbers of supersteps, each with the seconds that the run took to get there."""

    def add(self, tallies: Span, counted: Span) -> None:
        self.tallies.append(tallies)
        self.computed += int(tallies["active"].sum())
        self._counts += len(counted)
        if self._counts > _MANY_COUNTS and len(counted) > _FEW_COUNTS:  # Sums take less room.
            frame = pl.DataFrame(counted).group_by("superstep", "label").sum()
            counted = frame.to_numpy(structured=True).astype(COUNT.dtype)
        self.counted.append(counted)
        if len(self.clock) % _LOOSE == 0:  # Tiny arrays weigh far more than their rows.
            for parts in (self.tallies, self.counted):
                parts[-_LOOSE:] = [np.concatenate(parts[-_LOOSE:])]

    def counters(self) -> Counters:
        return Counters(np.concatenate(self.counted), self._job.labels)

    def table(self, supersteps: int) -> pl.DataFrame:
        """A row a superstep. Supersteps that ran in one call of a kernel share its time evenly."""
        job = self._job
        tallies, counted = np.concatenate(self.tallies), np.concatenate(self.counted)

        def summed(rows: Span, name: str) -> Span:
            sums = np.zeros(supersteps, np.int64)
            np.add.at(sums, rows["superstep"], rows[name])
            return sums

        steps, seconds = zip(*self.clock, strict=True)
        columns: dict[str, Any] = {
            "superstep": np.arange(supersteps),
            "active": summed(tallies, "active") // (2 if job.schema.map_reduce else 1),
            "messages": summed(tallies, "messages"),
            "seconds": np.diff(np.interp(np.arange(supersteps + 1), steps, seconds)),
        }
        counted = counted[np.argsort(counted["label"], kind="stable")]
        for name in self.counters().largest(_MOST_COUNTER_COLUMNS):
            index = counter_key(job.labels, name) or 0
            rows = counted[slice(*np.searchsorted(counted["label"], [index, index + 1]))]
            columns[f"{name} (counter)" if name in columns else name] = summed(rows, "amount")
        for (name, (field, how)), start in zip(
            job.schema.totals.items(), job.no_totals, strict=True
        ):
            totals, values = np.zeros(supersteps, field.dtype), tallies["totals"][name]
            totals[:] = start
            if how == Sum:
                np.add.at(totals, tallies["superstep"], values)
            else:
                order = np.argsort(values, kind="stable")[:: -1 if how == Min else 1]
                totals[tallies["superstep"][order]] = values[order]
            columns[f"{name} (total)" if name in columns else name] = field.to_series(
                totals, job.codes
            )
        return pl.DataFrame(columns)
