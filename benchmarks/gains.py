"""Draws docs/images/gains.png, and prints its figures, from the finished runs of a `gains` sweep.

randms sweep --config=gains --workdir=runs/gains
python -m benchmarks.gains runs/gains
"""

import argparse
import collections
from pathlib import Path

import numpy as np

from randms.train_lib.paired import leads
from randms.train_lib.reports import plots
from randms.train_lib.runs.folder import Run, credits

OUT = Path(__file__).parents[1] / "docs" / "images" / "gains.png"
BASELINE = "preset_randaugment, plain"

Seeds = dict[int, Run]
Recipes = dict[str, dict[int, Seeds]]  # By recipe, then by operations.


def collect(workdir: Path) -> dict[str, Recipes]:
    """By network and set size."""
    found: dict[str, Recipes] = collections.defaultdict(lambda: collections.defaultdict(dict))
    for run in map(Run, sorted(filter(Path.is_dir, workdir.iterdir()))):
        if run.is_complete:
            panel = f"{run.fields['model.name']}, {run.fields['data.per_class']} images a class"
            recipe = f"{run.fields['augment.name']}, {run.fields['objective.name']}"
            found[panel][recipe].setdefault(run.result["flops"], {})[run.settings.seed] = run
    return found


def gains(title: str, recipes: Recipes, name: str) -> np.ndarray:
    """Rows of operations, the gain in points, and the ends of its 95% interval."""
    rows = []
    for flops, runs in sorted(recipes[name].items()):
        baseline = recipes[BASELINE].get(flops, {})
        if seeds := sorted(runs.keys() & baseline.keys()):
            right = np.array(credits([[side[s] for s in seeds] for side in (runs, baseline)]))
            gain, low, high = 100 * np.array(leads(right)[0])
            ours, theirs = 100 * right.mean((1, 2))
            print(
                f"{title}; {name}; {flops:.1e} operations; {len(seeds)} seeds: "
                f"{ours:.2f} against {theirs:.2f}, {gain:+.2f} ({low:+.2f} to {high:+.2f})"
            )
            rows.append([flops, gain, low, high])
    return np.reshape(rows, (-1, 4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path)
    found = collect(parser.parse_args().workdir)
    looks = plots.looks(sorted({name for each in found.values() for name in each} - {BASELINE}))
    with plots.style():
        figure, panels = plots.panels(len(found), across=2, size=4.5)
        for axes, (title, recipes) in zip(panels, sorted(found.items()), strict=True):
            for name in sorted(recipes.keys() - {BASELINE}):
                flops, gain, low, high = gains(title, recipes, name).T
                margins = [gain - low, high - gain]
                axes.errorbar(flops, gain, margins, marker="o", capsize=3, **looks[name])
            axes.axhline(0, color="black", linewidth=0.8)
            axes.set(title=title, xscale="log", xlabel="FLOPs")
            axes.set_xticks(ticks := sorted(recipes[BASELINE]), [f"{x:.1e}" for x in ticks])
            axes.minorticks_off()
            axes.set_ylabel("Points over plain Preset-RandAugment")
        plots.add_legend(figure, looks)
        OUT.write_bytes(plots.png(figure))


if __name__ == "__main__":
    main()
