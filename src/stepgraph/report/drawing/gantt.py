"""A schedule: a bar a task, with its slack after it and its figures beside it."""

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from stepgraph.report.charts import Gantt, Task
from stepgraph.report.drawing.canvas import Size, numbered
from stepgraph.report.labels import label, number
from stepgraph.report.palette import CRITICAL, FAINT, INK, MUTED, SPARE, USUAL

_BAR = 0.58
_LINKS_A_TASK = 2
"""With more than this, only the links between critical tasks are drawn."""
_KEY = {"critical task": CRITICAL, "other task": USUAL, "slack": SPARE}


def paint(axes: Axes, chart: Gantt) -> Size:
    tasks = chart.tasks
    for row, task in enumerate(tasks):
        _bar(axes, row, task)
    _links(axes, chart)
    _figures(axes, tasks)
    names = [label(chart.names.get(task.id, task.id), 36) for task in tasks]
    axes.set_yticks(range(len(tasks)), names, color=INK)
    for name, task in zip(axes.get_yticklabels(), tasks, strict=True):
        name.set_fontweight("bold" if task.slack == 0 else "normal")
    axes.use_sticky_edges = False
    axes.set(ylim=(len(tasks) - 0.4, -0.6), xmargin=0.012)
    axes.grid(axis="x")
    numbered(axes.xaxis, whole=isinstance(tasks[0].start, int))
    key = [Patch(color=colour, label=meaning) for meaning, colour in _KEY.items()]
    axes.figure.legend(handles=key, loc="upper right", ncols=3, borderaxespad=1, handlelength=1.2)
    return 11.0, 1.55 + 0.27 * max(len(tasks), 2)


def _bar(axes: Axes, row: int, task: Task) -> None:
    colour = FAINT if task.slack is None else USUAL if task.slack else CRITICAL
    start, duration = float(task.start), float(task.duration)
    if task.slack:
        axes.barh(row, float(task.slack), _BAR, start + duration, color=SPARE, gid="slack")
    if duration:
        axes.barh(row, duration, _BAR, start, color=colour, zorder=3, gid="task")
    else:
        axes.plot(start, row, "D", color=colour, ms=7, zorder=3, gid="milestone")


def _links(axes: Axes, chart: Gantt) -> None:
    """Each runs on from the end of a task, and then down to the start of the next."""
    placed = {task.id: (row, task) for row, task in enumerate(chart.tasks)}
    crowded = len(chart.links) > _LINKS_A_TASK * len(placed)
    for source, target in chart.links:
        (top, before), (bottom, after) = placed[source], placed[target]
        if not crowded or before.slack == after.slack == 0:
            corners = [before.start + before.duration, after.start, after.start]
            axes.plot([*map(float, corners)], [top, top, bottom], color=FAINT, lw=0.8, zorder=2)
            axes.plot(float(after.start), bottom - 0.4, "v", color=MUTED, ms=3, zorder=4)


def _figures(axes: Axes, tasks: list[Task]) -> None:
    offset = 4.0
    for name in ("start", "duration", "slack"):
        values = [getattr(task, name) for task in tasks]
        cells = [name.title(), *("" if value is None else number(value) for value in values)]
        offset += 12 + 5.6 * max(map(len, cells))
        for row, cell in enumerate(cells, -1):
            axes.annotate(
                cell,
                (1, row),
                (offset, 0),
                xycoords=("axes fraction", "data"),
                textcoords="offset points",
                annotation_clip=False,
                ha="right",
                va="center",
                size=9,
                color=MUTED if row < 0 else INK,
            )
