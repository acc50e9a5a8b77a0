"""The reader that formats of one record a line have in common."""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import IO, TypeVar

import polars as pl

from stepgraph.formats.reader import Reader, Share
from stepgraph.formats.text import Block, Head, as_utf8, blocks
from stepgraph.graph.columns import Columns

_T = TypeVar("_T")


class LineReader(Reader):
    """A subclass looks at the head in `learn`, then parses each block on its own."""

    start = 0
    """The offset of the first line that is not a header."""
    quoted = False

    def prepare(self) -> None:
        head = Head.of(self.source)
        self.splittable = not head.recoded
        self.learn(head)

    def learn(self, head: Head) -> None:
        """Learn the file's layout."""

    @abstractmethod
    def parse(self, block: Block) -> Columns: ...

    def read(self, stream: IO[bytes], share: Share) -> Iterator[Columns]:
        span = share.of(self.source.size)
        start = max(span.start, self.start)
        stop = span.stop if share.index + 1 < share.count else None
        found = blocks(as_utf8(stream), self.source, start, stop, self.quoted)
        return in_parallel(self._batch, found)

    def _batch(self, block: Block) -> Columns:
        # Only an error needs to know a row's line, and can afford to parse the block again.
        locate = partial(self._locate, block.offset, len(block.data))
        return replace(
            self.parse(block), locate_edge=partial(locate, True), locate_node=partial(locate, False)
        )

    def _locate(self, offset: int, length: int, edge: bool, row: int) -> str:
        columns = self.parse(Block.reread(self.source, offset, length))
        return columns.locate_edge(row) if edge else columns.locate_node(row)


def in_parallel(parse: Callable[[Block], _T], found: Iterator[Block]) -> Iterator[_T]:
    """Parse a few blocks at once, in order, while the next is being read."""
    workers = min(pl.thread_pool_size(), 8)
    running: deque[Future[_T]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for block in found:
            running.append(pool.submit(parse, block))
            if len(running) > workers:
                yield running.popleft().result()
        for future in running:
            yield future.result()
