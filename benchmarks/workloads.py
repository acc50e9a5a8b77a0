"""The graphs that the benchmarks run on. They are made once, in `benchmarks/data`."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

import stepgraph as sg

DATA = Path(__file__).parent / "data"
PUBLIC = Path(__file__).parents[2] / "shared" / "data" / "edge-lists"
ANY = ("bfs", "shortest-paths", "pagerank", "components", "strong")
SOCIAL = (*ANY[:4], "communities", "diffuse", "triangles")


@dataclass(frozen=True)
class Shape:
    kind: str
    sizes: dict[str, int]
    jobs: tuple[str, ...]
    undirected: bool = False
    depth: int | None = None
    text: bool = False


def _sizes(small, large, huge):
    return {"small": small, "large": large, "huge": huge}


_MILLIONS = _sizes(50_000, 5_000_000, 50_000_000)
SHAPES = {
    "triangle": Shape("triangle", _sizes(300, 3000, 9487), ("max-path",)),
    "dag": Shape("dag", _sizes(20_000, 2_000_000, 20_000_000), ("max-path", *ANY)),
    "kron": Shape("kron", _sizes(13, 20, 23), SOCIAL, undirected=True),
    "kron-text": Shape("kron", _sizes(13, 20, 23), ("pagerank", "components"), True, text=True),
    "grid": Shape("grid", _sizes(150, 1500, 4743), SOCIAL, undirected=True),
    "forest": Shape("forest", _MILLIONS, ("roots", "components")),
    "deep-forest": Shape("forest", _MILLIONS, ("roots",), depth=3000),
    "hub": Shape(
        "hub",
        _sizes(100_000, 10_000_000, 100_000_000),
        ("max-path", "bfs", "pagerank", "components"),
    ),
    "chain": Shape("chain", _MILLIONS, ("bfs",)),
    "facebook": Shape("facebook_combined.txt", {"small": 0}, SOCIAL, undirected=True),
    "gnutella": Shape("p2p-Gnutella08.txt", {"small": 0}, (*ANY, "roots")),
    "cora": Shape("cora.cites", {"small": 0}, (*ANY, "roots")),
    "rome": Shape("rome99-arcs-only.gr", {"small": 0}, ANY),
}


def available(name, size):
    shape = SHAPES[name]
    return size in shape.sizes and (shape.sizes[size] > 0 or (PUBLIC / shape.kind).exists())


def prepare(name, size, job):
    """The files of a workload, and what each contender must know of them."""
    shape, edges = SHAPES[name], DATA / f"{name}-{size}.csv"
    nodes = edges.with_suffix(".nodes.csv") if shape.kind == "triangle" else None
    if not edges.exists():
        _make(shape, size, edges, nodes)
    if job == "diffuse":
        nodes = edges.with_suffix(".labels.csv")
        if not nodes.exists():
            sg.read(edges).nodes.with_columns(label="id").write_csv(nodes)
    busiest = (
        pl.scan_csv(edges)
        .head(1_000_000)
        .group_by("source")
        .len()
        .sort("len", "source", descending=[True, False])
    )
    return {
        "edges": str(edges),
        "nodes": nodes and str(nodes),
        "undirected": shape.undirected,
        "source": busiest.collect()["source"][0],
        "output": str(DATA / "output.csv") if job == "roots" else None,
    }


def _make(shape, size, edges, nodes):
    """A CSV with a header that lists every edge in each of its directions, as all peers need."""
    DATA.mkdir(exist_ok=True)
    if not shape.sizes[size]:
        sg.read(PUBLIC / shape.kind, undirected=shape.undirected).edges.write_csv(edges)
        return
    sg.generate(
        shape.kind, edges, size=shape.sizes[size], depth=shape.depth, nodes=nodes, overwrite=True
    )
    if shape.text:
        named = {end: "user-" + pl.col(end).cast(pl.String) for end in ("source", "target")}
        pl.read_csv(edges).with_columns(**named).write_csv(edges)
