"""The configuration and the numbered output folders of an iterative Hadoop job."""

import os
import posixpath
import re
from dataclasses import dataclass
from xml.etree import ElementTree

from stepgraph.errors import InputError
from stepgraph.stores.atomic import writing
from stepgraph.stores.files import find_files
from stepgraph.stores.places import Location, printable, resolve
from stepgraph.stores.writing import check_output

_MOST_BYTES = 1 << 24
_NAMES = ("inputPathFirstIteration", "inputPathOtherIterations", "outputPathIteration")


@dataclass(frozen=True)
class JobPaths:
    input: str
    prefix: str
    done: int
    """The number of the iteration that wrote the input, if this job did, and otherwise 0."""

    @classmethod
    def read(cls, configuration: Location) -> "JobPaths":
        properties = _properties(configuration)
        if missing := [name for name in _NAMES[::2] if not properties.get(name)]:
            raise InputError(f"{printable(configuration)} has no property {missing[0]}")
        first, prefix = properties[_NAMES[0]], properties[_NAMES[2]]
        prefixes = "|".join(map(re.escape, {prefix, properties.get(_NAMES[1]) or prefix}))
        earlier = re.fullmatch(rf"(?:{prefixes})(\d{{1,9}})(/.*)?", first)
        return cls(first, prefix, int(earlier[1]) if earlier else 0)

    def folder(self, iteration: int) -> str:
        return f"{self.prefix}{iteration}"

    def _existing(self) -> list[int]:
        filesystem, path = resolve(self.folder(0))
        parent, stem = posixpath.split(path)
        with writing(self.folder(0)):
            names = filesystem.ls(parent, detail=False) if filesystem.exists(parent) else []
        found = (
            re.fullmatch(rf"{re.escape(stem[:-1])}([1-9]\d*)", posixpath.basename(n.rstrip("/")))
            for n in names
        )
        return sorted(int(match[1]) for match in found if match and int(match[1]) > self.done)

    def check(self, overwrite: bool) -> None:
        """Refuse, before any work, if some iteration's folder could not be written."""
        for iteration in {self.done + 1, *self._existing()}:
            check_output(self.folder(iteration), overwrite=overwrite, inputs=[self.input])

    def remove_all_but(self, written: set[int]) -> None:
        """An earlier run's folders would pass for this run's. `check` has vouched for them."""
        for iteration in set(self._existing()) - written:
            filesystem, path = resolve(self.folder(iteration))
            with writing(self.folder(iteration)):
                filesystem.rm(path, recursive=True)


def _properties(configuration: Location) -> dict[str, str]:
    file = find_files(os.fspath(configuration))[0]
    if file.size > _MOST_BYTES:
        raise InputError(
            f"{file.name} is over {_MOST_BYTES >> 20} MB, so it is not a configuration"
        )
    with file.open() as stream:
        try:
            root = ElementTree.parse(stream)
        except ElementTree.ParseError as error:
            raise InputError(
                f"{file.name}, line {error.position[0]}: this is not well-formed XML"
            ) from None
    return {
        each.findtext("name", "").strip(): each.findtext("value", "").strip()
        for each in root.iter("property")
    }
