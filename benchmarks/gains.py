"""The RandMSAugment paper's claim on CIFAR-100, by the length of a run, with the paper's SGD.

    python -m benchmarks.gains --data=cifar100 --workdir=DIR [--index=N]
    python -m benchmarks.gains

The first trains the runs that `measured/gains.jsonl` lacks, or one of them. The second prints the
tables, and draws docs/images/gains.png. Each record says which test images its run got right.
"""

import argparse
import base64
import collections
from pathlib import Path

import numpy as np

from benchmarks import records
from randms.configs import gains
from randms.train_lib import ask
from randms.train_lib.fitting.in_folder import train
from randms.train_lib.inference import evaluate
from randms.train_lib.paired import leads
from randms.train_lib.parallel import describe_devices
from randms.train_lib.reports import plots
from randms.train_lib.runs.folder import Run

OUT = Path(__file__).parents[1] / "docs" / "images" / "gains.png"
OURS, BASELINE = METHODS = "randmsaugment", "preset_randaugment"
NETWORKS = {"small_cnn": {"model.width": 32}, "wrn_10_2": {}}
READINGS = (
    {"augment.name": "randmsaugment_minus"},
    {"augment.cutout": True},
    {"augment.threshold": 0.7071},
    {"augment.per_step": True},
)
SEEDS = {  # By the network, the images a class and the steps.
    ("small_cnn", 4, 1380): 3,
    ("small_cnn", 4, 4400): 1,
    ("small_cnn", 4, 13_800): 3,
    ("small_cnn", 25, 4400): 1,
    ("small_cnn", 25, 13_800): 1,
    ("small_cnn", 4, 44_000): 2,
    ("small_cnn", 25, 44_000): 1,
    ("wrn_10_2", 4, 9000): 1,
}


def point(network: str, per_class: int, steps: int, method: str, seed: int) -> dict:
    names = {"model.name": network, **NETWORKS[network], "augment.name": method}
    seeds = {"seed": seed, "data.subset_seed": seed}
    return names | {"data.per_class": per_class, "train.steps": steps} | seeds


CELLS = {
    cell: [[point(*cell, m, s) for s in range(n)] for m in METHODS] for cell, n in SEEDS.items()
}
VARIANTS = [point("small_cnn", 4, 13_800, OURS, 0) | reading for reading in ({}, *READINGS)]
POINTS = [
    *(x for cell in CELLS.values() for pair in zip(*cell, strict=True) for x in pair),
    *VARIANTS,
]


def measure(changes: dict, source: str, folder: Path) -> dict:
    """It validates on the training images that the subset leaves spare."""
    data = {"data.source": source, "data.score_on": "validation", "data.near_duplicates": False}
    plain = {"augment.flip": True, "augment.exclude": (), "train.eval_every": 10**6}
    result = train(
        ask(gains.get_config(), gains.SGD | gains.PLAIN | data | plain | changes), folder
    )
    found, scored = evaluate(folder, source), Run(folder).derived("evaluated")
    right = np.packbits(scored["logits"].argmax(1) == scored["labels"])
    return {
        "test_accuracy": found["accuracy"],
        "validation_accuracy": round(result["accuracy"], 4),
        **{name: result[name] for name in ("flops", "seconds", "weights_sha256")},
        "device": describe_devices()["kind"],
        "right": base64.b64encode(right).decode(),
    }


def recorded(changes: dict) -> dict | None:
    return next((x for x in records.read("gains") if x["changes"] == changes), None)


def right(record: dict) -> np.ndarray:
    return np.unpackbits(np.frombuffer(base64.b64decode(record["right"]), np.uint8)).astype(float)


def report() -> None:
    lines = collections.defaultdict(list)
    print("| Network | Images a class | Steps | Seeds | Preset | RandMSAugment | Gain |")
    for (network, per_class, steps), (ours, theirs) in sorted(CELLS.items()):
        pairs = zip(map(recorded, ours), map(recorded, theirs), strict=True)
        if pairs := [[*map(right, pair)] for pair in pairs if all(pair)]:
            answers = np.swapaxes(pairs, 0, 1)
            gain, low, high = 100 * np.array(leads(answers)[0])
            lines[f"{network}, {per_class} a class"].append([steps, gain, gain - low])
            scores = " | ".join(f"{x:.1f}" for x in 100 * answers.mean((1, 2))[::-1])
            print(f"| `{network}` | {per_class} | {steps:,} | {len(pairs)} | {scores} |", end=" ")
            print(f"{gain:+.1f} ({low:+.1f} to {high:+.1f}) |")
    for reading, found in zip(({}, *READINGS), map(recorded, VARIANTS), strict=True):
        print(reading, found and [found[f"{x}_accuracy"] for x in ("validation", "test")])

    with plots.style():
        figure, (axes,) = plots.panels(1, across=1, size=5.5)
        for name, look in plots.looks([*lines]).items():
            axes.errorbar(
                *np.transpose(lines[name]), marker="o", capsize=3, **look | {"label": name}
            )
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set(xscale="log", xlabel="Steps", ylabel="RandMSAugment's gain, in points")
        lengths = sorted({steps for line in lines.values() for steps, _, _ in line})
        axes.set_xticks(lengths, [f"{steps:,}" for steps in lengths]), axes.minorticks_off()
        axes.legend()
        OUT.write_bytes(plots.png(figure))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="cifar100")
    parser.add_argument("--workdir", type=Path)
    parser.add_argument("--index", type=int)
    arguments = parser.parse_args()
    if not arguments.workdir:
        return report()
    for index, changes in enumerate(POINTS):
        if arguments.index in (None, index) and not recorded(changes):
            found = measure(changes, arguments.data, arguments.workdir / str(index))
            records.add("gains", {"changes": changes, **found})


if __name__ == "__main__":
    main()
