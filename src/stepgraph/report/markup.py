"""HTML in which text stays text: whatever was not made here is escaped."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stepgraph.report.labels import label, number
from stepgraph.report.words import plain

_CELL_ROOM = 120


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, *children: object, **attributes: str) -> Html:
    """An attribute that is a Python keyword ends in an underscore."""
    opening = "".join(
        f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items()
    )
    inside = "".join(
        child if isinstance(child, Html) else html.escape(plain(child)) for child in children
    )
    return Html(f"<{name}{opening}>{inside}</{name}>")


def table(names: Sequence[str], rows: Sequence[Sequence[Any]], figures: Iterable[str] = ()) -> Html:
    """The columns named in `figures` are quantities. Any other number may be an id."""
    kinds = ["figure" if name in figures else "text" for name in names]

    def line(cell: str, values: Sequence[Any]) -> Html:
        pairs = zip(values, kinds, strict=True)
        return tag("tr", *(tag(cell, _cell(value, kind), class_=kind) for value, kind in pairs))

    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("div", tag("table", tag("thead", line("th", names)), body), class_="scroll")


def _cell(value: Any, kind: str) -> str:
    if value is None:
        return ""
    quantity = kind == "figure" and isinstance(value, int | float)
    return number(value) if quantity else label(value, _CELL_ROOM)


def facts(values: Mapping[str, str]) -> Html:
    rows = (tag("tr", tag("th", name), tag("td", value)) for name, value in values.items())
    return tag("table", *rows, class_="facts")
