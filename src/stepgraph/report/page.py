"""A run as one HTML page, which needs no network and runs no script."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import polars as pl

from stepgraph.report import history, words
from stepgraph.report.charts import Counters, Picture, Pictures
from stepgraph.report.extra import MISSING, can_draw
from stepgraph.report.labels import duration, in_full, label, number
from stepgraph.report.markup import Html, facts, table, tag
from stepgraph.report.palette import THEMED
from stepgraph.report.sketch import Sketch

PREVIEW_ROWS = 20
_HISTORY_ROWS = 40
_MOST_COUNTERS = 20
_PATH_ENDS = 15
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
)


@dataclass
class Page:
    title: str
    inputs: Sequence[str]
    summary: dict[str, Any]
    """As `--json` prints it."""
    answers: Sequence[str]
    head: pl.DataFrame
    pictures: Callable[[], Pictures]
    sketch: Sketch
    _shows_counters: bool = False

    def html(self) -> str:
        heading = tag("header", tag("p", "stepgraph"), tag("h1", self.title))
        sections = (
            tag("section", *self._answer()),
            tag("section", tag("h2", "Input"), self._input()),
            tag("section", tag("h2", "Run"), *self._run()),
            tag("section", tag("h2", "Table"), *self._table()),
        )
        head = tag("head", _HEAD, tag("title", self.title), tag("style", _style()))
        return "<!doctype html>\n" + tag("html", head, tag("body", heading, *sections), lang="en")

    def _answer(self) -> Iterator[Html]:
        summary = self.summary
        if stop := words.STOPS.get(summary["stopped"]):
            yield tag("p", stop, class_="warning")
        single = [name for name in self.answers if not isinstance(summary[name], list)]
        tiles = {name: _answer_text(summary[name]) for name in (*single, "vertices", "edges")}
        yield _tiles(tiles | {"time": duration(sum(summary["seconds"].values()))}, len(single))
        if "path" in self.answers:
            yield _path(summary["path"])
        if can_draw():
            yield from self._figures(self.pictures())
        else:
            yield tag("p", f"This page has no pictures. {MISSING}.", class_="warning")

    def _input(self) -> Html:
        named = {"from": ", ".join(self.inputs)} if self.inputs else {}
        return facts(named | {"read as": self.summary["input"]})

    def _table(self) -> Iterator[Html]:
        if len(self.head) > PREVIEW_ROWS:
            yield tag("p", f"The first {PREVIEW_ROWS} rows.", class_="note")
        yield table(self.head.columns, self.head.head(PREVIEW_ROWS).rows())

    def _run(self) -> Iterator[Html]:
        steps, sums = self.sketch.history(), self.sketch.sums
        times = {phase: duration(seconds) for phase, seconds in self.summary["seconds"].items()}
        yield _tiles({"supersteps": number(self.summary["supersteps"])} | times)
        if len(steps) > 1 and can_draw():
            yield from self._figures([history.effort(steps)])
            if sums and not self._shows_counters:
                yield from self._figures([[self.sketch.counters()]])
        rows = _supersteps(steps, history.counter_columns(steps, sums).values())
        yield tag("details", tag("summary", "Each superstep"), *rows)
        if sums:
            largest = sorted(sums.items(), key=lambda counter: -counter[1])[:_MOST_COUNTERS]
            yield table(["counter", "sum"], largest, ["sum"])

    def _figures(self, pictures: Pictures) -> Iterator[Html]:
        for picture in pictures:
            self._shows_counters |= any(isinstance(chart, Counters) for chart in picture)
            yield _figure(picture)


def _answer_text(value: Any) -> str:
    return in_full(value) if type(value) in (int, float) else label(value, 60)


def _tiles(values: dict[str, str], leading: int = 0) -> Html:
    tiles = (
        tag("div", tag("dt", name), tag("dd", value), class_="answer" * (index < leading))
        for index, (name, value) in enumerate(values.items())
    )
    return tag("dl", *tiles, class_="tiles")


def _path(ids: Sequence[Any]) -> Html:
    def steps(part: Sequence[Any]) -> list[Html]:
        return [tag("li", tag("bdi", label(id, 60))) for id in part]

    hidden = len(ids) - 2 * _PATH_ENDS
    if hidden <= 1:
        return tag("ol", *steps(ids), class_="path")
    gap = tag("li", f"{hidden:,} more", class_="note")
    return tag("ol", *steps(ids[:_PATH_ENDS]), gap, *steps(ids[-_PATH_ENDS:]), class_="path")


def _supersteps(steps: pl.DataFrame, counters: Iterable[str]) -> Iterator[Html]:
    if (each := history.stride(steps, _HISTORY_ROWS)) > 1:
        yield tag("p", f"Each row has the means of {each:,} supersteps.", class_="note")
    rows = history.condensed(steps, ["active", "messages", "seconds", *counters], _HISTORY_ROWS)
    yield table(rows.columns, rows.rows(), rows.columns)


def _figure(picture: Picture) -> Html:
    """An inline SVG, whose colours follow the page's."""
    from stepgraph.report.drawing import draw

    def themed(opening: re.Match[str]) -> str:
        # An id that nothing refers to would come again in the page's next picture.
        text = re.sub(r' (id="(?![mp][0-9a-f]{10}")|xmlns(:\w+)?=")[^"]*"', "", opening[0])
        for name, (light, _) in THEMED.items():
            text = text.replace(f": {light}", f": var(--{name})")
        return text

    drawing = draw(picture)
    svg = re.sub(r"(?s)^.*?(?=<svg)|<metadata>.*?</metadata>", "", drawing.encoded("svg").decode())
    return tag(
        "figure",
        Html(re.sub(r"<[^>]+>", themed, svg)),
        title=" and ".join(chart.title for chart in picture),
        style=f"--width: {drawing.get_figwidth():.1f}in",
    )


def _style() -> Html:
    light, dark = (
        "".join(f"--{name}: {colours[theme]}; " for name, colours in THEMED.items())
        for theme in (0, 1)
    )
    at_night = "@media screen and (prefers-color-scheme: dark)"
    themes = f":root {{ {light}}}\n{at_night} {{ :root {{ {dark}}} }}\n"
    return Html(themes + files(__package__).joinpath("page.css").read_text("utf-8"))
