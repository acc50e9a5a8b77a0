"""Maven coordinates to a classpath. Maven resolves them once, under the user's own settings."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

import platformdirs
from rich.text import Text

from stepgraph.errors import StepgraphError
from stepgraph.native.cache import turn

_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
_PROJECT = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>stepgraph</groupId><artifactId>classpath</artifactId><version>0</version>
  <dependencies>{}</dependencies>
</project>"""
_DEPENDENCY = """<dependency>
  <groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version><classifier>{}</classifier>
</dependency>"""


def classpath(*coordinates: str) -> str:
    """The classpath of some `group:artifact:version[:classifier]` and all that they need."""
    project = _PROJECT.format("".join(map(_dependency, coordinates)))
    cache = platformdirs.user_cache_path("stepgraph") / "classpaths"
    listing = cache / hashlib.sha256(project.encode()).hexdigest()
    if not (listing.exists() and all(map(os.path.exists, listing.read_text().split(os.pathsep)))):
        cache.mkdir(parents=True, exist_ok=True)
        # Two Mavens that fill one repository at once can spoil each other's downloads.
        with turn("maven"), tempfile.TemporaryDirectory(dir=cache) as folder:
            _resolve(project, Path(folder), " ".join(coordinates)).replace(listing)
    return listing.read_text()


def _dependency(coordinate: str) -> str:
    group, artifact, version, *classifier = escape(coordinate).split(":")
    return _DEPENDENCY.format(group, artifact, version, "".join(classifier))


def _resolve(project: str, folder: Path, wanted: str) -> Path:
    maven = shutil.which("mvn")
    if maven is None:
        raise StepgraphError(f"Maven is needed to fetch {wanted}: put `mvn` on the PATH")
    (folder / "pom.xml").write_text(project)
    command = [maven, "--batch-mode", "--quiet", _GOAL, "-Dmdep.outputFile=classpath"]
    run = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if run.returncode:
        reason = Text.from_ansi(run.stdout + run.stderr).plain.strip().partition("\n")[0]
        raise StepgraphError(f"Maven could not fetch {wanted}: {reason}")
    return folder / "classpath"
