"""Draws the plot in docs/memory.md. Usage: plot_crossover.py bench.json docs/crossover.svg"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

STARTS = {
    "resident": "data on the GPU",
    "pinned": "with the transfer, from pinned memory",
    "pageable": "with the transfer, from a Vec",
}


def main(source: str, target: str) -> None:
    records = json.loads(Path(source).read_text())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "warpwright"})
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for start, label in STARTS.items():
        points = [record for record in records if record["case"].startswith(f"crossover/{start}/")]
        lengths = [1 << int(point["case"].split("^")[1]) for point in points]
        ratios = [point["peer_us"] / point["ours_us"] for point in points]
        axes.plot(lengths, ratios, "o-", label=label)
    axes.axhline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.set(xlabel="f32 elements", ylabel="Rayon's time / ours")
    axes.set_title(f"A blocking sum against Rayon's: {records[0]['gpu']}")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(target, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
