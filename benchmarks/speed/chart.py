"""Draws the `peers` section of a results file.

python -m benchmarks.speed.chart speed.jsonl docs/images/speed.png
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure


def main(results: str, out: str) -> None:
    rows = [r for r in map(json.loads, Path(results).read_text().splitlines()) if "quartiles" in r]
    latest = {(row["side"], row["name"]): row for row in rows if row["section"] == "peers"}
    sides = sorted({side for side, _ in latest})
    figure = Figure(figsize=(3.6 * len(sides), 2.6), dpi=110, layout="constrained")
    for axes, side in zip(figure.subplots(1, len(sides), sharey=True), sides, strict=True):
        rates = {name: row["quartiles"] for (s, name), row in latest.items() if s == side}
        for name, (low, median, high) in reversed(rates.items()):
            colour = "#2b6a99" if name == "randms" else "#a9b1b9"
            bar = axes.barh(name, median, xerr=[[median - low], [high - median]], color=colour)
            axes.bar_label(bar, [f"{float(f'{median:.3g}'):,.0f}"], padding=3, fontsize=8)
        axes.set(title=f"{side} px, images a second", xticks=[])
        axes.margins(x=0.25)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
