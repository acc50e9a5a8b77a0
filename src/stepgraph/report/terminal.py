"""A live line of progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from stepgraph.report.words import plain

_PHASES = {
    "reading": "Reading",
    "building": "Numbering and sorting",
    "compiling": "Compiling, once",
    "running": "Running",
    "writing": "Writing",
}


@contextmanager
def display(wanted: bool = True) -> Iterator[Callable[[Any], None] | None]:
    """What to give as `progress`: nothing, unless a person is watching."""
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=16),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
    )
    console = Console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False
    ) as live:
        line = live.add_task("Starting", total=None, detail="")

        def show(now: Any) -> None:
            live.tasks[0].total = now.total or None
            live.update(
                line, description=_PHASES[now.phase], completed=now.done, detail=_detail(now)
            )

        yield show


def _detail(now: Any) -> str:
    parts = [] if now.superstep is None else [f"superstep {now.superstep:,}"]
    parts += [f"{now.active:,} active"] * bool(now.active)
    return "  ".join(
        [*parts, *(f"{plain(name)} {count:,}" for name, count in now.counters.items())]
    )
