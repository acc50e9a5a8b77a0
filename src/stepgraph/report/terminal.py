"""A live line of progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from stepgraph.report.labels import label

_PHASES = {
    "reading": "Reading",
    "building": "Numbering and sorting",
    "compiling": "Compiling, once",
    "running": "Running",
    "writing": "Writing",
}
_BAR_WIDTH = 16


@contextmanager
def display(wanted: bool = True) -> Iterator[Callable[[Any], None] | None]:
    """What to give as `progress`: nothing, unless a person is watching."""
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.live import Live

    line = Line()
    with Live(line, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield line.note


class Line:
    """The job only notes where it is. Rich draws that, on its own thread and in its own time."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._now: Any = None

    def note(self, now: Any) -> None:
        self._now = now

    def __rich__(self) -> Any:
        from rich.spinner import Spinner
        from rich.text import Text

        now, seconds = self._now, time.monotonic() - self._started
        spinner = Spinner("dots")
        line = Text.assemble(
            (spinner.frames[int(seconds * 4) % len(spinner.frames)], "green"),
            (f" {int(seconds // 60)}:{int(seconds % 60):02}  ", "dim"),
            (_PHASES[now.phase] if now else "Starting", "bold"),
            no_wrap=True,
            overflow="ellipsis",
        )
        if now and now.total:
            share = min(now.done / now.total, 1)
            filled = round(share * _BAR_WIDTH)
            line.append("  " + "━" * filled, "green").append("─" * (_BAR_WIDTH - filled), "dim")
            line.append(f" {share:.0%}")
        return line.append("".join(f"  {part}" for part in (_details(now) if now else ())))


def _details(now: Any) -> Iterator[str]:
    """The most telling first, since a narrow terminal cuts the rest."""
    if now.phase == "reading" and now.done:
        yield f"{now.done / 1e6:,.0f} MB"
    if now.superstep is not None:
        yield f"superstep {now.superstep:,}"
    for name in sorted(now.counters, key=lambda name: not name.isupper()):
        yield f"{label(name, 24)} {now.counters[name]:,}"
    if now.active:
        yield f"{now.active:,} active"
