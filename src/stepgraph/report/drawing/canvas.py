"""The look that all pictures share, and a figure that keeps it wherever it is shown."""

import io
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from matplotlib import font_manager, style
from matplotlib.axis import Axis
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from stepgraph.report.labels import tick
from stepgraph.report.palette import FAINT, INK, MUTED, PAPER, RULE

Size = tuple[float, float]

_MARGIN = 0.14
_LOOK = {
    "text.parse_math": False,  # A dollar sign in an id is a dollar sign.
    "text.color": INK,
    "font.size": 10,
    "figure.facecolor": PAPER,
    "figure.constrained_layout.h_pad": _MARGIN,
    "figure.constrained_layout.w_pad": _MARGIN,
    "savefig.dpi": 150,
    "axes.facecolor": "none",
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": RULE,
    "xtick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "stepgraph",
    "pdf.fonttype": 42,
}
_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("WenQuanYi Micro Hei", "Droid Sans Fallback", "Arial Unicode MS", "Hiragino Sans"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)
_lock = threading.RLock()  # Matplotlib's settings are global.


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _OTHER_SCRIPTS if name in installed), "sans-serif"]


def _is_news(record: logging.LogRecord) -> bool:
    """Few fonts for other scripts have a bold face, and the regular one will do."""
    message = record.getMessage()
    return not ("font weight" in message and any(name in message for name in _OTHER_SCRIPTS))


logging.getLogger(font_manager.__name__).addFilter(_is_news)


@contextmanager
def styled() -> Iterator[None]:
    look: Any = _LOOK | {"font.family": _fonts()}
    with _lock, style.context(look, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


class Canvas(Figure):
    """Matplotlib makes ticks and finds glyphs as late as it can, so the look must last."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def get_tightbbox(self, *arguments: Any, **keywords: Any) -> Any:
        with styled():
            return super().get_tightbbox(*arguments, **keywords)

    def encoded(self, format: str) -> bytes:
        """The same bytes for the same picture."""
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
        with styled(), io.BytesIO() as stream:
            self.savefig(stream, format=format, metadata=undated)
            return stream.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encoded("png")


def headline(panel: SubFigure, title: str, note: str) -> None:
    panel.suptitle(" \n ", size=14)  # Holds the room, since a title has only one style.
    for text, drop, look in (
        (title, 0.32, {"size": 14, "weight": "bold"}),
        (note, 0.55, {"color": MUTED}),
    ):
        corner = panel.transSubfigure + ScaledTranslation(_MARGIN, -drop, panel.dpi_scale_trans)
        panel.text(0, 1, text, look, transform=corner)


def numbered(axis: Axis, whole: bool = False) -> None:
    """Ticks such as 20k, with no offsets or powers to look up."""
    if axis.get_scale() == "linear":
        steps = [1, 2, 5, 10]
        axis.set_major_locator(MaxNLocator("auto", steps=steps, integer=whole, min_n_ticks=1))
    axis.set_major_formatter(lambda value, _: tick(value, max(map(abs, axis.get_view_interval()))))
    axis.set_tick_params(which="minor", length=0, label1On=False)
