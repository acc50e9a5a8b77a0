"""Arguments in, one call of the API, the answer out."""

import gc
import os
import sys
import traceback

import click

from stepgraph.cli.commands import stepgraph
from stepgraph.errors import StepgraphError
from stepgraph.report.words import plain


def main() -> None:
    # Nothing here multiplies matrices, and starting OpenBLAS's threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # Importing makes many objects, and no garbage.
    status = status_of(sys.argv[1:])
    gc.freeze()  # Nor is it worth looking for any on the way out.
    sys.exit(status)


def status_of(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        return int(stepgraph.main(arguments, "stepgraph", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        return 130
    except Exception as error:
        if os.environ.get("STEPGRAPH_TRACEBACK"):
            traceback.print_exc()
        click.echo("\n".join(map(plain, f"Error: {_explained(error)}".split("\n"))), err=True)
        return 1


def _explained(error: Exception) -> str:
    if isinstance(error, StepgraphError):
        return str(error)
    return (
        f"unexpected {type(error).__name__}: {error}\n"
        "Set STEPGRAPH_TRACEBACK=1 to see where it arose."
    )
