"""Kernels for the receiver's side: one vertex's messages, side by side and in sender order."""

from typing import Any

import numpy as np

from stepgraph.compiler.primitives import convert, equal, less, mixed
from stepgraph.native import Span
from stepgraph.native.kinds import Value
from stepgraph.native.ordering import heap_sort
from stepgraph.native.primitives import address_of, item_size, prefetch, prefetch_far, span_at
from stepgraph.runtime.collections import checked
from stepgraph.runtime.layout import MAIL, Lane, Run
from stepgraph.runtime.posting import admit, combined, shown
from stepgraph.runtime.pulling import gather, sent_along

_ITEMS_AHEAD = 16
_LIST_BYTES = 1024


def mail_of(run: Run, lane: Lane, vertex: int, flags: int) -> Any:
    if run.program.combines:
        if run.program.fetches and run.pulled:
            return lane.mail.items[0 : gather(run, lane, vertex, lane.mail.items, True)]
        return run.inbox[vertex:][0 : 1 if flags & MAIL else 0]
    lane.mail.length = 0
    if run.program.fetches and run.pulled:
        _fetch(run, lane, vertex)
    elif flags & MAIL:
        letters = run.pools[vertex >> run.bin_shift].letters.items
        for position in chain_of(run, lane, vertex):
            lane.mail.append(letters[position].message)
    if run.program.folds and lane.mail.length > 1:
        _fold(run, lane)
    return lane.mail.used()


def _sent_before(letters: Span, first: int, second: int) -> Any:
    return (letters[first].sender, first) < (letters[second].sender, second)


def chain_of(run: Run, lane: Lane, vertex: int) -> Span:
    """Where a vertex's letters lie in its pool."""
    letters, position = run.pools[vertex >> run.bin_shift].letters.items, run.latest[vertex]
    lane.order.length = 0
    while position >= 0:
        lane.order.append(position)
        position = letters[position].earlier
    order: Span = lane.order.used()
    for front in range(len(order) >> 1):
        back = len(order) - 1 - front
        order[front], order[back] = order[back], order[front]
    heap_sort(order, _sent_before, letters)
    return order


def _fetch(run: Run, lane: Lane, vertex: int) -> None:
    start, stop = run.back.offsets[vertex], run.back.offsets[vertex + 1]
    lane.mail.extend(stop - start)
    mail, count, everyone = lane.mail.items, 0, run.all_posted
    for edge in range(start, stop):
        if everyone or run.posted[run.back.targets[edge]]:
            mail[count] = sent_along(run, lane, edge, vertex)
            count += 1
        _prefetch_for(run, lane, edge)
    lane.mail.length = count


def _prefetch_for(run: Run, lane: Lane, edge: int) -> None:
    """A later sender's mark, and its list, whose handle `sent_along` has fetched by now."""
    sender = run.back.targets[min(edge + _ITEMS_AHEAD, len(run.back.targets) - 1)]
    if run.program.scribbles:
        prefetch(lane.scratch, sender)
    if run.program.carries_items:
        prefetch(span_at(np.uint8, run.sent[sender].address, 0), 0)


def _fold(run: Run, lane: Lane) -> None:
    """Combine lists or sets, which have no fixed place in an inbox."""
    mail, so_far = lane.mail.used(), run.program.FoldedItems(lane.folded, lane.kept)
    so_far._assign(shown(run, lane, mail[0]))
    for message in mail[1:]:
        so_far._assign(combined(run, so_far, shown(run, lane, message)))
    mail[0], lane.mail.length = admit(run, lane, so_far), 1


def _prefetch_list(handle: Any) -> None:
    """Its start, after which the processor sees the pattern for itself."""
    items = span_at(handle.item, handle.address, handle.length)
    content = span_at(np.uint8, handle.address, min(len(items) * item_size(items), _LIST_BYTES))
    for line in range(1, (len(content) + 63) >> 6):
        prefetch_far(content, line << 6)


class Messages(Value):
    _run: Run
    _lane: Lane
    _mail: Span

    def __len__(self) -> int:
        return len(self._mail)

    def __getitem__(self, position: int) -> Any:
        position = checked(position, len(self._mail))
        if self._run.program.carries_items and position + 1 < len(self._mail):
            _prefetch_list(self._mail[position + 1])
        return shown(self._run, self._lane, self._mail[position])

    def __contains__(self, value: Any) -> bool:
        found = False
        for message in self:  # type: ignore[attr-defined]
            found |= equal(message, value)
        return found

    def _most_common(self, prefer: Any = None) -> Any:
        """Votes are tallied in a hash table just large enough, which stays in the cache."""
        mail, program = self._mail, self._run.program
        if len(mail) == 0:
            raise ValueError("there are no votes to count")
        cells = 4
        while cells < 2 * len(mail):
            cells *= 2
        self._lane.order.length = 0
        self._lane.order.extend(cells + 2 * len(mail))
        start = address_of(self._lane.order.items)
        table = span_at(np.int32, start, cells)
        votes = span_at(program.votes, start + 8 * cells, 0)
        labels = span_at(program.label, start + 8 * cells + 8 * len(mail), 0)
        for cell in range(cells):
            table[cell] = -1
        found = 0
        for message in mail:
            label, weight = message if program.weighs_votes else (message, 1)
            cell = mixed(0, label) & (cells - 1)
            while table[cell] >= 0 and not equal(labels[table[cell]], label):
                cell = (cell + 1) & (cells - 1)
            if table[cell] < 0:
                table[cell], labels[found], votes[found] = found, label, 0
                found += 1
            votes[table[cell]] += weight
        best = 0
        for other in range(1, found):
            if votes[other] > votes[best] or (
                votes[other] == votes[best]
                and not equal(labels[best], prefer)
                and (equal(labels[other], prefer) or less(labels[other], labels[best]))
            ):
                best = other
        return convert(program.label, labels[best])
