"""One core against all, and the usual size against ten times it. It needs 25 GB of disk.

python benchmarks/scaling.py
"""

from matrix import contend
from workloads import prepare

CELLS = [
    ("max-path", "triangle"),
    ("max-path", "dag"),
    ("roots", "forest"),
    *((job, "kron") for job in ("bfs", "pagerank", "components", "communities")),
    *((job, "grid") for job in ("bfs", "shortest-paths", "triangles")),
    ("strong", "dag"),
]
ONE_CORE = ("taskset", "--cpu-list", "0")


def main():
    print("| Job | Shape | Two cores over one: run | Whole | Ten times: run | Whole | Memory |")
    print("|---|---|---|---|---|---|---|")
    for job, shape in CELLS:
        large, huge = (prepare(shape, size, job) for size in ("large", "huge"))
        for on in ((), ONE_CORE):  # Each may need kernels of its own.
            contend("stepgraph", job, large, 0, on)
        usual, alone = (contend("stepgraph", job, large, 50, on) for on in ((), ONE_CORE))
        contend("stepgraph", job, huge, 0)
        larger = contend("stepgraph", job, huge, 2)
        ratios = [alone.run / usual.run, alone.whole / usual.whole]
        ratios += [getattr(larger, f) / getattr(usual, f) for f in ("run", "whole", "megabytes")]
        print(f"| {job} | {shape} | {' | '.join(f'{each:.1f}x' for each in ratios)} |", flush=True)


if __name__ == "__main__":
    main()
