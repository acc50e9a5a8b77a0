"""Draw the cells that `matrix.py --save FILE` kept, as our ratio to the fastest peer.

python benchmarks/chart.py FILE docs/images/ratios.png
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

TICKS = (0.0625, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32)


def ratio(cell, figure):
    peers = dict(cell["figures"])
    ours = peers.pop("stepgraph")
    return min(peer[figure] for peer in peers.values()) / ours[figure]


def main(saved, picture):
    cells = [json.loads(line) for line in Path(saved).read_text().splitlines()]
    cells = [cell for cell in cells if cell["size"] == "large" and len(cell["figures"]) > 1]
    cells.sort(key=lambda cell: ratio(cell, "run"))
    names = [f"{cell['job']}, {cell['shape']}" for cell in cells]
    figure = Figure(figsize=(8, 1.2 + len(cells) / 4), layout="constrained")
    axes = figure.subplots()
    axes.axvspan(TICKS[0], 1, color="#fbe9e7", label="a peer is faster")
    axes.axvline(2, color="grey", linestyle="--", label="our aim")
    for measure, marker, label in (("run", "o", "run alone"), ("whole", "x", "whole process")):
        axes.scatter([ratio(cell, measure) for cell in cells], names, marker=marker, label=label)
    axes.set(xscale="log", xlabel="The fastest peer's time over ours", ylim=(-1, len(cells)))
    axes.set_xticks(TICKS, [f"{tick}x" if tick >= 1 else f"1/{1 / tick:.0f}" for tick in TICKS])
    axes.minorticks_off()
    axes.grid(axis="y", color="#eeeeee")
    axes.set_axisbelow(True)
    axes.legend(loc="lower right")
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
