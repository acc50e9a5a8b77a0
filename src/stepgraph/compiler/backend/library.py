"""Built-in functions that work on messages, ids and records, written as plain Python."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import types

from stepgraph.compiler.backend.comparisons import extreme_of
from stepgraph.compiler.backend.values import required
from stepgraph.compiler.primitives import checked_add, equal, less
from stepgraph.model.values import most_common
from stepgraph.native.backend.types import Object, Operation, call, refusal
from stepgraph.native.ordering import heap_sort


def _itself(value: Any) -> Any:
    return value


def _position_of_best(values: Any, key: Any, greatest: bool) -> int:
    best = 0
    for position in range(1, len(values)):
        challenger, holder = key(values[position]), key(values[best])
        if less(holder, challenger) if greatest else less(challenger, holder):
            best = position
    return best


def _extreme_in(function: Any, indexed: bool, with_default: bool) -> Callable[..., Any]:
    greatest = function is max

    def find(values: Any, key: Any = _itself, default: Any = None) -> Any:
        items = values if indexed else list(values)
        if len(items) == 0:
            if with_default:
                return default
            raise ValueError("there is nothing to take the min or max of; give it a default")
        return items[_position_of_best(items, key, greatest)]

    return find


_EXTREMES = {
    (function, indexed, default): _extreme_in(function, indexed, default)
    for function in (min, max)
    for indexed in (False, True)
    for default in (False, True)
}


def _extreme(function: Any, *given: Any, **keywords: Any) -> Operation:
    if len(given) > 1 and not keywords:
        return extreme_of(function, *given)
    if len(given) != 1:
        raise refusal(f"{function.__name__}() with a key takes one list of values")
    indexed = isinstance(given[0], Object | types.List | types.Array | types.UniTuple)
    return call(_EXTREMES[function, indexed, "default" in keywords], given, keywords)


def _sum(values: Any, start: Any = 0) -> Any:
    total = start
    for value in values:
        total = checked_add(total, value)
    return total


def _any(values: Any) -> bool:
    found = False
    for value in values:
        found |= bool(value)
    return found


def _all(values: Any) -> bool:
    found = True
    for value in values:
        found &= bool(value)
    return found


def _ranks_before(keyed: Any, first: int, second: int) -> Any:
    keys, reverse = keyed
    if equal(keys[first], keys[second]):
        return first < second
    return less(keys[first], keys[second]) != reverse


def _sorted(values: Any, key: Any = _itself, reverse: bool = False) -> Any:
    items = list(values)
    order = list(range(len(items)))
    heap_sort(order, _ranks_before, ([key(item) for item in items], reverse))
    return [items[position] for position in order]


def _most_common(*given: Any, **keywords: Any) -> Operation:
    owner = required(given[0]) if given else None
    method = owner.member("_most_common") if isinstance(owner, Object) else None
    if method is None:
        raise refusal("most_common() takes the messages that the method was given")
    return call(method, given, keywords)


def _plain(function: Callable[..., Any]) -> Callable[..., Operation]:
    return lambda *given, **keywords: call(function, given, keywords)


LIBRARY: dict[Any, Callable[..., Operation]] = {
    min: partial(_extreme, min),
    max: partial(_extreme, max),
    sum: _plain(_sum),
    any: _plain(_any),
    all: _plain(_all),
    sorted: _plain(_sorted),
    most_common: _most_common,
}
