"""Draws the plots in docs/.

Usage: plots.py bench.json, after `dist/run bench`, or plots.py lessons.txt, after `dist/lesson`.
"""

import json
import sys
from pathlib import Path
from typing import TypedDict

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
STARTS = {
    "resident": "data on the GPU",
    "pinned": "with the transfer, from pinned memory",
    "pageable": "with the transfer, from a Vec",
}
PEERS = {
    "CUB": "tab:green",
    "PyTorch": "tab:orange",
    "torch.compile": "tab:red",
    "cuBLAS": "tab:purple",
    "copy": "tab:gray",
}


class Record(TypedDict):
    case: str
    ours_us: float
    peer: str
    peer_us: float
    gpu: str


def save(figure: Figure, name: str) -> None:
    figure.savefig(DOCS / name, metadata={"Date": None, "Creator": None})


def ratio(record: Record) -> float:
    return record["peer_us"] / record["ours_us"]


def crossover(records: list[Record]) -> None:
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for start, label in STARTS.items():
        points = [record for record in records if record["case"].startswith(f"crossover/{start}/")]
        lengths = [1 << int(point["case"].split("^")[1]) for point in points]
        axes.plot(lengths, [ratio(point) for point in points], "o-", label=label)
    axes.axhline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.set(xlabel="f32 elements", ylabel="Rayon's time / ours")
    axes.set_title(f"A blocking sum against Rayon's: {records[0]['gpu']}")
    axes.grid(alpha=0.3)
    axes.legend()
    save(figure, "crossover.svg")


def ratios(records: list[Record]) -> None:
    figure, axes = plt.subplots(figsize=(7.5, 14), layout="constrained")
    patterns = ("sorted", "reversed", "equal", "16-valued")
    usual = [record for record in records if not any(word in record["case"] for word in patterns)]
    for peer, colour in PEERS.items():
        rows = [record for record in usual if record["peer"] == peer]
        cases, widths = [row["case"] for row in rows], [ratio(row) - 1 for row in rows]
        bars = axes.barh(cases, widths, left=1, color=colour, label=peer)
        axes.bar_label(bars, [f"{ratio(row):.2f}" for row in rows], padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.set_xticks([0.25, 1, 4, 16], ["1/4", "1", "4", "16"])
    axes.set(xlim=(0.1, 64), xlabel="The peer's time / ours", title=records[0]["gpu"])
    axes.margins(y=0.01)
    axes.tick_params(axis="y", labelsize=8)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    save(figure, "ratios.svg")


def lessons(output: str) -> None:
    heading, *sections = output.split("\nlesson ")
    for section in sections:
        title, *lines = section.strip().splitlines()
        times, labels = zip(*(line.split(" µs  ") for line in lines), strict=True)
        figure, axes = plt.subplots(figsize=(7, 1 + 0.35 * len(lines)), layout="constrained")
        axes.bar_label(axes.barh(labels, [float(time) for time in times]), fmt="{:,.0f}", padding=3)
        axes.set(xlabel=f"µs, {heading}")
        axes.margins(x=0.15)
        axes.invert_yaxis()
        save(figure, f"lessons/{title.split(':')[0]}.svg")


def main(source: str) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "warpwright"})
    text = Path(source).read_text()
    if source.endswith(".json"):
        crossover(json.loads(text))
        ratios(json.loads(text))
    else:
        lessons(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
