"""What HBase and Accumulo each provide, and how either is reached."""

import contextlib
import importlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

import polars as pl

from stepgraph.errors import StepgraphError
from stepgraph.stores.tables import jvm
from stepgraph.stores.tables.address import Address, Column, Rows

PATIENCE = 20
"""Seconds that a server has to answer at first. Work under way waits longer, for a restart."""


class RefusalError(Exception):
    """A store cannot do as asked. `connect` adds the table's name."""


class Store(ABC):
    """A connection to one table.

    Cells come and go as frames with the binary columns `row`, `family`, `qualifier`, `label` and
    `value`, and an integer `time`.
    """

    def __init__(self, address: Address) -> None:
        self.address = address
        self.java = self.client()

    @staticmethod
    @abstractmethod
    def client() -> jvm.Client:
        """The Java client, which may have to be fetched."""

    @abstractmethod
    def open(self) -> contextlib.AbstractContextManager[Any]:
        """Connect, and return what closes the connection."""

    @abstractmethod
    def check(self, columns: Sequence[Column]) -> None:
        """Refuse unless the user is known and the table can hold `columns`."""

    @abstractmethod
    def holds(self, label: str) -> bool:
        """Whether cells can be written under `label`."""

    @abstractmethod
    def boundaries(self) -> list[bytes]:
        """The first row key of every region or tablet but the first."""

    @abstractmethod
    def scan(self, columns: Sequence[Column], rows: Rows) -> Generator[pl.DataFrame]:
        """The newest of each cell that the address's authorizations reveal, once and in order."""

    @abstractmethod
    def labels(self, cells: pl.DataFrame) -> frozenset[str]:
        """The visibility expressions that scanned cells carry, or may."""

    @abstractmethod
    def keys(self, columns: Sequence[Column]) -> Generator[pl.DataFrame]:
        """Every cell that the user may see, without its value."""

    @abstractmethod
    def put(self, cells: pl.DataFrame, label: str, time: int) -> None:
        """Store cells, all under one label and time."""

    @abstractmethod
    def delete(self, cells: pl.DataFrame, labels: frozenset[str]) -> None:
        """Delete what `keys` found, and older versions. `labels` hints at what they carry."""


@contextlib.contextmanager
def connect(
    address: Address, error: Callable[[str], StepgraphError], check: Sequence[Column] | None = None
) -> Iterator[Store]:
    """The store at an address. What goes wrong while it is in use is raised as an `error`."""
    store = importlib.import_module(f"{__package__}.{address.scheme}").STORE(address)
    try:
        with _open_promptly(store, check):
            yield store
    except RefusalError as refusal:
        raise error(f"{address}: {refusal}") from None
    except jvm.JavaError as failure:
        raise error(f"{address}: {jvm.reason(failure)}") from failure


def _open_promptly(store: Store, check: Sequence[Column] | None) -> contextlib.ExitStack:
    """Both clients retry for minutes or for ever, so the first contact has a clock of its own."""
    opened: Future[contextlib.ExitStack] = Future()

    def attempt() -> None:
        try:
            with contextlib.ExitStack() as stack:
                stack.enter_context(store.open())
                if check is not None:
                    store.check(check)
                opened.set_result(stack.pop_all())
        except BaseException as failure:
            opened.set_exception(failure)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        return opened.result(PATIENCE)
    except TimeoutError:
        raise RefusalError(
            f"no answer in {PATIENCE} s; check that ZooKeeper and the servers are up and in reach"
        ) from None
