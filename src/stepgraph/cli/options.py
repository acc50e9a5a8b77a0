"""The options that commands share. Each has the name of the keyword that it becomes."""

from collections.abc import Callable
from typing import Any

import click


class Grouped(click.Option):
    """An option that `--help` lists under a heading."""

    heading = "Options"


class Command(click.Command):
    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(context):
            if record := isinstance(parameter, click.Option) and parameter.get_help_record(context):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _section(heading: str, *options: Grouped) -> list[click.Parameter]:
    for option in options:
        option.heading = heading
    return list(options)


def _option(names: str, metavar: str | None, help: str, **more: Any) -> Grouped:
    if metavar == "N":
        more["type"] = click.IntRange(min=1)
    elif metavar is None:  # Told that it is no flag, Click would refuse a value such as -1.
        more["is_flag"] = True
    return Grouped(names.split(), metavar=metavar, help=help, **more)


INPUT = _section(
    "Input",
    _option("--nodes", "FILE", "A table of vertices: id, and columns such as weight."),
    _option("--format", "NAME", "Such as csv, parquet or adjacency, if the file does not show it."),
    _option("--from-column", "NAME", "The column that edges start from."),
    _option("--to-column", "NAME", "The column that edges lead to."),
    _option("--id-column", "NAME", "The ids of a node or task table."),
    _option("--weight-column", "NAME", "The weights of edges or vertices."),
    _option(
        "--header/--no-header", None, "Whether the first line names the columns.", default=None
    ),
    _option("--null", "TEXT", "A placeholder for no vertex, such as -1."),
    _option("--reverse", None, "Turn every edge round."),
    _option("--undirected", None, "Add the reverse edges that are missing."),
)
ENGINE = _section(
    "Run",
    Grouped(
        ["--engine"],
        type=click.Choice(["local", "spark", "debug"]),
        help="Where to run. [default: local]",
    ),
    _option("--master", "URL", "Spark's master, such as yarn. Implies --engine spark."),
    _option("--threads", "N", "How many cores to use. [default: all]"),
    _option("--shards", "N", "How many ranges of vertices to run as."),
)
RUN = _section(
    "Run",
    _option("--max-supersteps", "N", "Stop here, with exit status 3."),
    _option("--checkpoint", "DIR", "Save the run here as it goes, and resume from here."),
    _option("--keep-iterations", None, "Write each superstep to OUTPUT_iterations/."),
)
OVERWRITE, JSON = _section(
    "Output",
    _option("--overwrite", None, "Replace an output that exists."),
    _option("--json as_json", None, "Print one JSON object."),
)
WRITING = [
    *_section(
        "Output",
        _option("--output-format", "NAME", "Such as csv or parquet, if the name does not show it."),
        _option("--drop-labels", None, "Let cells with visibility labels go where there are none."),
    ),
    OVERWRITE,
]
OUTPUT = [
    *_section(
        "Output",
        _option(
            "-o --output", "OUTPUT", "A file, URL or table for the result; - is standard output."
        ),
        _option("--parts", "N", "Write a folder of this many part files."),
        _option("--plot", "FILE", "Draw the answer, as .png, .svg or .pdf."),
        _option("--report", "FILE.html", "Write a page with the answer, pictures and history."),
    ),
    *WRITING,
    JSON,
]


def shared(*sections: list[click.Parameter]) -> Callable[[click.Command], click.Command]:
    def add(command: click.Command) -> click.Command:
        command.params += [option for section in sections for option in section]
        return command

    return add
