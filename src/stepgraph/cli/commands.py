"""The commands. They import the library only when they run, so that `--help` is quick."""

import json
from collections.abc import Callable
from typing import Any

import click

import stepgraph as sg
from stepgraph.cli.options import (
    ENGINE,
    INPUT,
    JSON,
    OUTPUT,
    OVERWRITE,
    RUN,
    WRITING,
    Command,
    shared,
)
from stepgraph.report import terminal, words

_PREVIEW_ROWS = 10
_KINDS = ("triangle", "dag", "forest", "kron", "grid", "chain", "hub")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(sg.__version__, message="stepgraph %(version)s")
def stepgraph() -> None:
    """Iterative graph jobs, on this machine or on Spark.

    Example: stepgraph max-path tasks.csv --slack -o schedule.csv
    """


stepgraph.command_class = Command


def _answer(job: Callable[..., Any], *arguments: Any, as_json: bool, **options: Any) -> int:
    """Do a job, print what it found, and return the exit status."""
    piped = options.get("output") == "-"
    if as_json and piped:
        raise click.UsageError("--json and -o - would both write to standard output")
    with terminal.display(wanted=options.get("engine") != "debug") as progress:
        result = job(*arguments, progress=progress, **options)
    summary = result.summary()
    if as_json:
        click.echo(json.dumps(summary))
    else:
        click.echo("\n".join(words.lines(summary, result.answers)), err=piped)
        if not (result.answers or options.get("output") or result.is_labelled):
            click.echo("\n".join(words.table(result.head(_PREVIEW_ROWS + 1), _PREVIEW_ROWS)))
    return 0 if result.stopped == "done" else 3


def _job(
    name: str, help: str, example: str, *own: click.Option, shared_options: Any = None
) -> None:
    """A command that calls the function of its name."""

    def call(input: str, **options: Any) -> int:
        return _answer(getattr(sg, name.replace("-", "_")), input, **options)

    parameters = [
        click.Argument(["input"]),
        *own,
        *(shared_options or [*INPUT, *ENGINE, *RUN, *OUTPUT]),
    ]
    epilog = f"Example: stepgraph {name} {example}"
    stepgraph.add_command(Command(name, callback=call, params=parameters, help=help, epilog=epilog))


def _flag(name: str, help: str) -> click.Option:
    return click.Option([name], is_flag=True, help=help)


def _count(names: str, help: str, default: int | None = None, least: int = 0) -> click.Option:
    return click.Option(
        names.split(),
        metavar="N",
        type=click.IntRange(min=least),
        default=default,
        show_default=bool(default),
        help=help,
    )


def _fraction(name: str, help: str, default: float) -> click.Option:
    return click.Option([name], type=float, default=default, show_default=True, help=help)


_SOURCE = click.Option(["--source"], metavar="ID", required=True, help="Where to start.")

_job(
    "max-path",
    "The heaviest (critical) path through an acyclic graph.",
    "tasks.csv --slack -o schedule.csv",
    click.Option(
        ["--source"], metavar="ID", multiple=True, help="Start here, not at any root. May repeat."
    ),
    click.Option(["--target"], metavar="ID", help="End here, not at any leaf."),
    _flag("--min", "Find the lightest path."),
    _flag("--slack", "Also write how much each vertex could gain before the total would."),
)
_job(
    "roots",
    "Every root that each vertex can be traced back to.",
    "companies.csv --nearest -o parents.csv",
    _flag("--nearest", "Keep only each vertex's nearest root."),
    _flag("--paths", "Also write the path from the root."),
)
_job("mark-roots", "Which vertices are no other's child.", "tree.csv -o marks.csv")
_job(
    "diffuse",
    "Spread labels along edges until they stop changing.",
    "links.csv --nodes colours.csv -o labels.csv",
    _flag("--fixed", "Never change a label that was given."),
)
_job(
    "bfs",
    "The fewest edges from one vertex to each.",
    "links.csv --source 1 -o depths.csv",
    _SOURCE,
)
_job(
    "shortest-paths",
    "The least total weight from one vertex to each.",
    "roads.csv --source Rome -o distances.csv",
    _SOURCE,
)
_job(
    "pagerank",
    "The PageRank of each vertex.",
    "links.parquet -o ranks.parquet",
    _fraction("--damping", "The chance of following an edge.", 0.85),
    _count("--iterations", "Run exactly this many."),
    _fraction("--tolerance", "Stop at this much change in all.", 1e-8),
)
_job(
    "components",
    "The groups of vertices that paths join.",
    "links.csv --strong -o groups.csv",
    _flag("--strong", "Require a path in each direction."),
)
_job(
    "communities",
    "Communities, by label propagation.",
    "friends.txt --undirected -o groups.csv",
    _count("--iterations", "Run at most this many.", 10),
)
_job(
    "triangles",
    "The triangles and clustering coefficient of each vertex.",
    "friends.txt -o clustering.csv",
)
_job(
    "info",
    "How an input is read, and what the graph is made of.",
    "links.csv",
    shared_options=[*INPUT, *ENGINE, JSON],
)


@shared(INPUT, ENGINE, RUN, OUTPUT)
@stepgraph.command(epilog="Example: stepgraph run distances.py roads.csv -p source=Rome -o out.csv")
@click.argument("program", metavar="FILE.py[:CLASS]")
@click.argument("input")
@click.option(
    "-p",
    "--parameter",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    help="Set a parameter. May repeat.",
)
def run(program: str, input: str, settings: tuple[str, ...], **options: Any) -> int:
    """Run a program of your own."""
    from stepgraph.cli.programs import blaming, load

    with blaming(program):
        return _answer(sg.run, load(program, settings), input, **options)


_SEARCH: list[click.Parameter] = [
    _count("-i --iterations", "Stop after this many; 0 is no limit.", 0),
    _count("-m --maps", "A hint for parallelism.", 0),
    _count("-r --reducers", "Part files in each iteration but the last.", 1),
    _flag("--keep-iterations", "Write every iteration's folder, not only the last."),
]


@shared(_SEARCH, ENGINE[:2], [OVERWRITE, JSON])
@stepgraph.command("max-search", epilog="Example: stepgraph max-search -c IOFiles-HDFS-Config.xml")
@click.option("-c", "--config", metavar="FILE.xml", required=True, help="The job's configuration.")
def max_search(config: str, as_json: bool, **options: Any) -> None:
    """The Hadoop heaviest-path job, with its own configuration, lines and counters."""
    with terminal.display() as progress:
        result = sg.max_search(config, progress=progress, **options)
    summary = result.summary()
    if as_json:
        click.echo(json.dumps(summary))
        return
    click.echo(words.lines(summary, ["output"])[0])
    for iteration in result.iterations:
        click.echo("  ".join(f"{name} {count}" for name, count in iteration.items()))
    click.echo("\n".join(words.lines(summary, ["total", "path", "output"])[1:]))


@shared(INPUT, WRITING)
@stepgraph.command(epilog="Example: stepgraph convert links.csv links.sg")
@click.argument("input")
@click.argument("output")
@click.option("--nodes-output", metavar="FILE", help="Write the vertices here, as a node table.")
def convert(input: str, output: str, **options: Any) -> None:
    """Write a graph in another format, to a table, or as .sg, which opens at once."""
    with terminal.display() as progress:
        left_out = sg.convert(input, output, progress=progress, **options)
    if left_out:
        click.echo(f"That format has no place for: {words.plain(', '.join(left_out))}", err=True)


_SHAPE: list[click.Parameter] = [
    _count("--size", "Vertices; or a triangle's rows, a grid's side, a kron's scale.", least=1),
    _count("--depth", "About how many levels a dag or forest has.", least=1),
    _count("--seed", "Another number gives another graph.", 0),
]


@shared(_SHAPE, WRITING)
@stepgraph.command(epilog="Example: stepgraph generate dag --size 100000 -o dag.csv")
@click.argument("kind", type=click.Choice(_KINDS))
@click.option("-o", "--output", metavar="OUTPUT", required=True, help="A file, URL or table.")
@click.option("--nodes", metavar="FILE", help="Write a triangle's weights here, as a node table.")
def generate(kind: str, output: str, **options: Any) -> None:
    """Make a graph of a known shape, the same for the same seed."""
    sg.generate(kind, output, **options)
