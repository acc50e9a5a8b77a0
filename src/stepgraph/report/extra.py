"""Whether pictures can be drawn, found without the time that importing Matplotlib takes."""

import importlib.util

from stepgraph.errors import OutputError

MISSING = "Pictures need a package that is missing: install stepgraph[plot]"


def can_draw() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def require_drawing() -> None:
    if not can_draw():
        raise OutputError(MISSING[0].lower() + MISSING[1:])
