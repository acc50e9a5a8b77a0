"""The errors that stepgraph raises. Each message is complete, and fit to show without a trace."""


class StepgraphError(Exception):
    """Anything that a user can put right."""


class InputError(StepgraphError, ValueError):
    """The graph, a parameter or an option is not usable."""


class OutputError(StepgraphError):
    """The result could not be written."""


class ProgramError(StepgraphError):
    """A program does not compile, or failed while it ran."""


class ProgramOverflowError(ProgramError, OverflowError):
    """An integer in a program grew past its 64 bits."""


class CycleError(InputError):
    """A job for acyclic graphs met a cycle. `cycle` lists its vertices, in order."""

    def __init__(self, message: str, cycle: list[object] | None = None) -> None:
        super().__init__(message)
        self.cycle = cycle or []


class ClusterError(StepgraphError):
    """Spark could not finish a stage."""


class TooLargeError(StepgraphError, MemoryError):
    """The job needs more memory than the machine has."""
