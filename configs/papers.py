"""The two papers' recipes, which their configs share. `docs/experiments.md` has our readings."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ml_collections import ConfigDict

from randms.configs import default

Changes = dict[str, Any]
Row = tuple[Changes, str]  # With the paper's mean±spread for each column, or "-" for none.

PER_CLASS = (4, 25, 100, 500)

# Each channel's mean and deviation, from 0 to 255.
STATISTICS = {
    "cifar10": ((125.3, 123.0, 113.9), (63.0, 62.1, 66.7)),
    "cifar100": ((129.3, 124.1, 112.4), (68.2, 65.4, 70.4)),
    "stl10": ((112.4, 109.1, 98.6), (68.4, 66.6, 68.5)),
    "tiny_imagenet": ((127.5,) * 3, (127.5,) * 3),
}
NETWORKS = {
    "cifar100": {"name": "wrn_28_10", "bn_momentum": 0.999},
    "stl10": {"name": "wrn_var_28_2", "bn_momentum": 0.999},
    "tiny_imagenet": {"name": "preact_resnet18", "bn_momentum": 0.9, "stem_stride": 2},
}


def data(source: str) -> Changes:
    """A source with its statistics, which a sweep drops when it is given another source."""
    mean, std = (tuple(round(x / 255, 6) for x in xs) for xs in STATISTICS[source])
    return {"data.source": source, "data.mean": mean, "data.std": std}


def method(name: str, **options: Any) -> Changes:
    return {"augment.name": name, **{f"augment.{k}": value for k, value in options.items()}}


def randmsaugment_config(source: str) -> ConfigDict:
    config = default.get_config()
    config.data.source = source
    config.model = ConfigDict({**NETWORKS[source], "dtype": "float32"})
    config.augment.update(name="randmsaugment", flip=True, exclude=(), pad=4, per_step=True)
    if source == "tiny_imagenet":
        config.augment.alpha = 0.2
    config.objective.name = "plain"
    config.train.update(
        steps=500_000,
        batch_size=64,
        sampling="replacement",
        optimizer="sgd",
        learning_rate=0.03,
        schedule="randmsaugment",
        warmup=0.0,
        momentum=0.9,
        weight_decay=5e-4,
        average_decay=0.999,
        eval_every=1000,
    )
    return config


def cells(
    source: str, rows: Iterable[Row], columns: Iterable[int] = PER_CLASS
) -> Iterator[tuple[Changes, str]]:
    """Each cell of a table of the RandMSAugment paper, with the figure printed there."""
    for row, figures in rows:
        for per_class, figure in zip(columns, figures.split(), strict=True):
            length = {"train.steps": 2**20} if per_class == 500 else {}
            yield {**data(source), **row, "data.per_class": per_class, **length}, figure


def seeded(points: Iterable[Changes], seeds: int) -> list[Changes]:
    return [{**point, "seed": seed} for point in points for seed in range(seeds)]


def sweep(table: Iterable[tuple[Changes, str]]) -> list[Changes]:
    return seeded((cell for cell, _ in table), 3)


def wemix_config(model: str, augment: str) -> ConfigDict:
    config = default.get_config()
    config.data.source = "cifar10"
    config.model = ConfigDict({"name": model, "bn_momentum": 0.9, "dtype": "float32"})
    config.augment.update(name=augment, flip=True, exclude=(), pad=4, per_step=True)
    config.objective.name = "plain"
    config.train.update(
        steps=200 * 50_000 // 256,
        batch_size=256,
        sampling="epochs",
        optimizer="sgd",
        learning_rate=0.1,
        schedule="wemix",
        warmup=0.0,
        momentum=0.9,
        weight_decay=5e-4,
        average_decay=0.0,
    )
    return config


def wemix_sweep(best: Callable[[list[Changes]], Changes]) -> Iterator[Changes]:
    """Three stages: AugDrop's epoch and MixLoss's δ, then WeMix's epoch, then the table."""
    held_out = {"cifar10": 500, "cifar100": 50}  # 5,000 images of either.
    drops = [{"objective.drop": epoch / 200} for epoch in (150, 160, 170, 180, 190)]
    deltas = [
        {"objective.delta": delta, "objective.clean_weight": 0.1}
        for delta in (0.5, 0.05, 0.005, 0.0005)
    ]

    def trials(source: str, objective: str, grid: list[Changes]) -> list[Changes]:
        tuning = {
            **data(source),
            "data.score_on": "validation",
            "data.validation_per_class": held_out[source],
            "train.steps": 200 * 45_000 // 256,
            "objective.name": objective,
        }
        return seeded(({**tuning, **options} for options in grid), 5)

    def chosen(points: list[Changes]) -> Changes:
        return {k: value for k, value in best(points).items() if k.startswith("objective.")}

    def wemix_trials(source: str) -> list[Changes]:
        delta = chosen(trials(source, "mixloss", deltas)) | {"objective.name": "wemix"}
        return trials(source, "wemix", [delta | drop for drop in drops])

    for source in held_out:
        yield from trials(source, "augdrop", drops) + trials(source, "mixloss", deltas)
    yield from [point for source in held_out for point in wemix_trials(source)]
    for source in held_out:
        tuned = trials(source, "augdrop", drops), trials(source, "mixloss", deltas)
        rows = [method("basic"), {}, *map(chosen, (*tuned, wemix_trials(source)))]
        yield from seeded(({**data(source), **row} for row in rows), 5)
