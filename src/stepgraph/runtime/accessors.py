"""Small functions, made for one field of one program, that a `Plan` puts together."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from stepgraph.compiler.fields import Collection, Field
from stepgraph.compiler.primitives import checked_add, convert, less, mixed
from stepgraph.model.values import Min, Sum
from stepgraph.native.primitives import prefetch_far, span_at
from stepgraph.runtime import collections
from stepgraph.runtime.layout import Run


def nothing(*_: Any) -> None:
    pass


def halt(_: Any, v: Any, __: Any) -> None:
    v._run.flags[v._index] = 0


def _both(first: Callable[..., None], second: Callable[..., None]) -> Callable[..., None]:
    def together(one: Any, other: Any) -> None:
        first(one, other)
        second(one, other)

    return second if first is nothing else together


def all_of(functions: Iterable[Callable[..., None]]) -> Callable[..., None]:
    return reduce(_both, functions, nothing)


def items_class(field: Any, frozen: bool) -> type:
    if field.unique:
        return collections.FrozenSet if frozen else collections.Set
    return collections.FrozenList if frozen else collections.List


def parameter_property(name: str, field: Field) -> property:
    if isinstance(field, Collection):
        items = items_class(field, frozen=True)
        return property(lambda this: items(getattr(this._run.parameters, name), 0))
    return property(lambda this: getattr(this._run.parameters, name))


def state_property(name: str, field: Field) -> property:
    if isinstance(field, Collection):
        items = items_class(field, frozen=False)

        def get(v: Any) -> Any:
            return items(getattr(v._run.state, name)[v._index], v._lane.kept)

        return property(get, lambda v, values: get(v)._assign(values))

    def store(v: Any, value: Any) -> None:
        getattr(v._run.state, name)[v._index] = convert(field, value)

    return property(lambda v: getattr(v._run.state, name)[v._index], store)


def column_property(name: str, stored: bool) -> property:
    if stored:
        return property(lambda edge: getattr(edge._edges.columns, name)[edge._position])
    return property(lambda edge: getattr(edge._run.edge_defaults, name))


def total_property(name: str) -> property:
    return property(lambda totals: getattr(totals._run.totals, name))


def adder(name: str, field: Field, operation: str) -> Callable[[Any, Any], None]:
    sums, least = operation == Sum, operation == Min

    def add(totals: Any, value: Any) -> None:
        new, old = convert(field, value), getattr(totals, name)
        if sums:
            setattr(totals, name, checked_add(old, new))
        elif less(new, old) if least else less(old, new):
            setattr(totals, name, new)

    return add


def row_writer(name: str, position: int, field: Field) -> Callable[[Any, Any], None]:
    has_items = isinstance(field, Collection)

    def write(row: Any, given: Any) -> None:
        lane, values = given
        if has_items:
            collections.freeze(getattr(row, name), lane.kept, values[position])
        else:
            setattr(row, name, convert(field, values[position]))

    return write


def state_prefetcher(name: str) -> Callable[[Run, int], None]:
    return lambda run, index: prefetch_far(getattr(run.state, name), index)


def column_prefetcher(name: str) -> Callable[[Run, int], None]:
    return lambda run, edge: prefetch_far(getattr(run.route.columns, name), edge)


def hasher(earlier: Callable[[Run, int], int], named: tuple[str, Any]) -> Callable[[Run, int], int]:
    name, field = named
    has_items = isinstance(field, Collection)
    ordered = has_items and not field.unique

    def with_field(run: Run, index: int) -> Any:
        value = getattr(run.state, name)[index]
        if not has_items:
            return mixed(earlier(run, index), value)
        total = 0
        for item in span_at(field.item, value.address, value.length):
            total = mixed(total + 1, item) if ordered else total + mixed(1, item)
        return mixed(earlier(run, index), total)

    return with_field
