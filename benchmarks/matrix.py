"""Run stepgraph beside its peers, check that the answers agree, and print the ratios.

    python benchmarks/matrix.py [--all] [--jobs bfs,roots] [--shapes kron] [--sizes small,large]

*Whole* is a fresh process from the file to the answer, with a warm kernel cache. *Run* is the best
of a few more runs on the loaded graph. A ratio is the fastest peer's time over ours.
"""

import argparse
import compileall
import json
import math
import os
import select
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil
from contenders import CONTENDERS, ROUNDS, VOTES
from workloads import SHAPES, available, prepare

import stepgraph

HEADLINES = [
    ("max-path", "triangle"),
    ("max-path", "dag"),
    ("roots", "forest"),
    ("roots", "deep-forest"),
    *((job, "kron") for job in ("pagerank", "bfs", "components")),
]
COMMANDS = {
    "strong": ["components", "--strong"],
    "pagerank": ["pagerank", "--iterations", str(ROUNDS)],
    "communities": ["communities", "--iterations", str(VOTES)],
    "diffuse": ["diffuse", "--max-supersteps", str(VOTES)],
}
PATIENCE = 60
# These set older kernels for OpenBLAS on some machines, which would only slow a peer.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")
}


@dataclass
class Figures:
    whole: float
    run: float
    megabytes: float
    check: float | None


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return psutil.Process(process.pid).memory_info().rss / 2**20


def contend(name, job, given, repeats, launcher=()):
    """None if a peer has no answer in time."""
    command = [
        *launcher,
        sys.executable,
        Path(__file__).with_name("contenders.py"),
        name,
        job,
        json.dumps(given),
        str(repeats),
    ]
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT
    ) as process:
        if name != "stepgraph" and not select.select([process.stdout], [], [], PATIENCE)[0]:
            process.kill()
            return None
        check = json.loads(process.stdout.readline())
        whole, megabytes = time.perf_counter() - started, peak_megabytes(process)
        print(file=process.stdin, flush=True)
        run = float(process.stdout.readline())
        process.kill()
    return Figures(whole, run, megabytes, check)


def best_of(name, job, given):
    """Twice, unless it is slow. Ours may first have to compile."""
    if name == "stepgraph":
        contend(name, job, given, 0)
    found = contend(name, job, given, 50)
    if found and found.whole < 4:
        found.whole = min(found.whole, contend(name, job, given, 0).whole)
    return found


def through_the_cli(job, given):
    command = [
        sys.executable,
        "-m",
        "stepgraph",
        *COMMANDS.get(job, [job]),
        given["edges"],
        "--json",
    ]
    command += ["--nodes", given["nodes"]] if given["nodes"] else []
    command += ["--undirected"] * given["undirected"]
    command += ["--source", str(given["source"])] * (job in ("bfs", "shortest-paths"))
    command += ["-o", given["output"], "--overwrite"] if given["output"] else []
    times = []
    for _ in range(2):
        started = time.perf_counter()
        assert subprocess.run(command, stdout=subprocess.DEVNULL).returncode in (0, 3)
        times.append(time.perf_counter() - started)
    return min(times)


def measure(job, shape, size, names):
    given = prepare(shape, size, job)
    able = [name for name in names if hasattr(CONTENDERS[name], job.replace("-", "_"))]
    found = {
        name: best_of(name, job, given) for name in able if name != "networkx" or size == "small"
    }
    found = {name: figures for name, figures in found.items() if figures}
    ours = found["stepgraph"].check
    for name, theirs in found.items():
        if ours is not None and not math.isclose(ours, theirs.check, rel_tol=1e-6):
            sys.exit(f"{job} on {shape}: {name} finds {theirs.check}, but stepgraph {ours}")
    figures = {name: asdict(each) for name, each in found.items()}
    return {
        "job": job,
        "shape": shape,
        "size": size,
        "cli": through_the_cli(job, given),
        "figures": figures,
    }


def times(ratio):
    """In bold where we lose."""
    text = f"{ratio:.2f}x" if ratio < 1 else f"{ratio:.1f}x" if ratio < 100 else f"{ratio:.0f}x"
    return f"**{text}**" if ratio < 1 else text


def row(cell):
    """A line of a Markdown table."""
    peers = dict(cell["figures"])
    ours, parts = peers.pop("stepgraph"), [cell["job"], cell["shape"]]
    shown = {
        "run": f"{ours['run'] * 1e3:.{0 if ours['run'] > 0.01 else 1}f}",
        "whole": f"{ours['whole']:.2f} ({cell['cli']:.2f})",
        "megabytes": f"{ours['megabytes']:.0f}",
    }
    for figure, text in shown.items():
        best = min(peers, key=lambda name: peers[name][figure], default=None)
        parts += [text, f"{times(peers[best][figure] / ours[figure])} {best}" if best else ""]
    if cell["size"] == "small":
        parts.append(times(peers["networkx"]["run"] / ours["run"]) if "networkx" in peers else "")
    return f"| {' | '.join(parts)} |"


def header(size):
    names = ["Job", "Shape", "Run, ms", "Ratio", "Whole (CLI), s", "Ratio", "Peak MB", "Ratio"]
    names += ["Run, to NetworkX"] * (size == "small")
    return f"| {' | '.join(names)} |\n{'|---' * len(names)}|"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--all", action="store_true", help="every job on every shape, not only the headlines"
    )
    for name, default in (
        ("jobs", ""),
        ("shapes", ""),
        ("sizes", "large"),
        ("peers", ",".join(list(CONTENDERS)[1:])),
    ):
        parser.add_argument(
            f"--{name}", type=lambda text: [*filter(None, text.split(","))], default=default
        )
    parser.add_argument(
        "--save", type=Path, help="append each cell to this file, as a line of JSON"
    )
    given = parser.parse_args()
    compileall.compile_dir(Path(stepgraph.__file__).parent, quiet=1)
    every = [(job, name) for name, shape in SHAPES.items() for job in shape.jobs]
    for size in given.sizes:
        print(f"\n{size}\n\n{header(size)}", flush=True)
        for job, shape in every if given.all or given.jobs or given.shapes else HEADLINES:
            if (
                job in (given.jobs or [job])
                and shape in (given.shapes or [shape])
                and available(shape, size)
            ):
                cell = measure(job, shape, size, ["stepgraph", *given.peers])
                print(row(cell), flush=True)
                if given.save:
                    with given.save.open("a") as file:
                        print(json.dumps(cell), file=file)


if __name__ == "__main__":
    main()
