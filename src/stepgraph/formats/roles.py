"""Which column is which: from the user's options, else from well-known headers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from stepgraph.errors import InputError
from stepgraph.formats.cells import shown
from stepgraph.formats.options import ReadOptions

_ENDS = (
    ("source", "target"),
    ("src", "dst"),
    ("src", "dest"),
    ("source", "destination"),
    ("from", "to"),
    ("parent", "child"),
    ("predecessor", "successor"),
)
_IDS = ("id", "task", "node", "vertex", "activity")
_TASK_NUMBERS = ("", "no", "nr", "number", "taskno", "wbs", "code")
_TASK_NAMES = ("taskname", "activityname", "name", "description")
"""With a list of predecessors, these may be the id too. The first is what `#` comes to."""
_PARENTS = ("predecessors", "parents", "predecessor", "dependencies", "dependson", "parent")
_CHILDREN = ("children", "successors")
_WEIGHTS = ("weight", "duration")
_DURATIONS = re.compile(r".*duration.*|(work|working)?(minute|hour|day|week|month)s|estimate")


class TwoMeantError(InputError):
    """A header that is known, but has two columns for one role."""


def _two_meant(names: Sequence[str], option: str) -> TwoMeantError:
    return TwoMeantError(f"{_listing(names)} could each be meant: choose with {option}")


@dataclass(frozen=True)
class Roles:
    """An edge table has `source` and `target`; a node table has `id`; a task table has all
    three, `id` being one of the ends and the other end a list."""

    source: str | None = None
    target: str | None = None
    id: str | None = None
    weight: str | None = None

    @property
    def ids(self) -> list[str]:
        """The columns that hold ids."""
        names = (self.id, self.source, self.target)
        return [name for name in dict.fromkeys(names) if name is not None]

    @property
    def listed(self) -> bool:
        """Whether a task table's cell may name several vertices, as a `parent` cell may not."""
        return self.id is not None and _word(self.ids[-1]) != "parent"

    def describe(self, kind: str, reverse: bool) -> str:
        if self.source is None:
            return kind
        ends = (self.target, self.source) if reverse else (self.source, self.target)
        return "{}, edges from {} to {}".format(kind, *map(shown, ends))


@lru_cache(maxsize=1024)
def _word(name: str) -> str:
    """`FromNodeId`, `Parent ID` and `Duration (days)` are `from`, `parent` and `duration`."""
    letters = re.sub(r"\([^()]*\)|[\W_]", "", name[:200].casefold())
    return re.sub(r"(?<=.)(node|vertex|task)?(ids?)?$", "", letters, count=1)


def named(names: Sequence[str], wanted: str | None) -> str | None:
    """The column that an option means: by name, in any letter case, or by position from 1."""
    if wanted is None or wanted in names:
        return wanted
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    by_name = {name.casefold(): name for name in names}
    return by_name.get(wanted.strip().casefold(), by_position.get(wanted))


def require_column(names: Sequence[str], wanted: str | None, option: str) -> str | None:
    name = named(names, wanted)
    if name is None and wanted is not None:
        choices = f"the columns are {_listing(names)}" if names else "this format names none"
        raise InputError(f"{option} {shown(wanted)} is not a column: {choices}")
    return name


def _known(names: Sequence[str], words: Sequence[str], option: str) -> str | None:
    """The column that is called by the earliest of `words`."""
    for word in words:
        matches = [name for name in names if _word(name) == word]
        if word in matches or len(matches) == 1:
            return word if word in matches else matches[0]
        if matches:
            raise _two_meant(matches, option)
    return None


def is_weight(name: str) -> bool:
    return _word(name) in _WEIGHTS


def weight_column(names: Sequence[str], options: ReadOptions) -> str | None:
    return named(names, options.weight_column) or _known(names, _WEIGHTS, "--weight-column")


def find_roles(names: Sequence[str], options: ReadOptions, nodes: bool, where: str) -> Roles:
    """The roles in a table of edges or tasks or, with `nodes`, in a node table."""
    try:
        return _find(tuple(names), options, nodes)
    except InputError as error:
        raise type(error)(f"{where}: {error}") from None


@lru_cache(maxsize=256)
def _find(names: tuple[str, ...], options: ReadOptions, nodes: bool) -> Roles:
    known = partial(_known, names)

    def id_column() -> str | None:
        chosen = require_column(names, options.id_column, "--id-column")
        return chosen or known(_IDS, "--id-column")

    weight = weight_column(names, options)
    if nodes:
        if (id := id_column()) is None:
            raise InputError(f"which of {_listing(names)} is the id? Say so with --id-column")
        return Roles(id=id, weight=weight)

    source = require_column(names, options.from_column, "--from-column")
    target = require_column(names, options.to_column, "--to-column")
    if source is None and target is None:
        pairs = [pair for pair in _ENDS if set(pair) <= set(map(_word, names))]
        if len(pairs) > 1:
            raise _undecided(names)
        if pairs:
            source = known(pairs[0][:1], "--from-column")
            target = known(pairs[0][1:], "--to-column")
    if source is not None and target is not None:
        id = named(names, options.id_column)
        roles = Roles(source, target, id if id in (source, target) else None, weight)
    elif (id := id_column() or _other_task_id(names, source)) is None or id in (source, target):
        others = [name for name in names if name not in (source, target, weight)]
        if len(others) != 1 or not (source or target):
            raise _undecided(names)
        roles = Roles(source or others[0], target or others[0], weight=weight)
    elif target is None and (source := source or known(_PARENTS, "--from-column")):
        roles = Roles(source, id, id, weight)
    else:
        roles = Roles(id, target or known(_CHILDREN, "--to-column"), id, weight)
    if roles.target in (None, roles.source):
        raise _undecided(names)
    if roles.listed and not (weight or options.weight_column):
        durations = [word for word in map(_word, names) if _DURATIONS.fullmatch(word)]
        if len(set(durations)) > 1:
            raise _two_meant([n for n in names if _word(n) in durations], "--weight-column")
        return replace(roles, weight=known(durations, "--weight-column"))
    return roles


def _other_task_id(names: Sequence[str], source: str | None) -> str | None:
    if source is None and _known(names, _PARENTS[:-1], "--from-column"):
        return _known(names, _TASK_NUMBERS + _TASK_NAMES, "--id-column")
    return None


def task_ids(names: Sequence[str]) -> list[str]:
    """The columns that a task's predecessors may refer to."""
    return [name for name in names if _word(name) in _IDS + _TASK_NUMBERS + _TASK_NAMES]


def _undecided(names: Sequence[str]) -> InputError:
    return InputError(
        f"which of the columns {_listing(names)} does an edge run from, and which to? "
        "Say so with --from-column and --to-column"
    )


def _listing(names: Sequence[str]) -> str:
    return ", ".join(map(shown, names[:12])) + (", ..." if len(names) > 12 else "")
