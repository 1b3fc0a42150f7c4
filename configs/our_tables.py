"""The methods and objectives of `docs/results.md`: 45 runs of a minute or two on a CPU."""

from ml_collections import ConfigDict

from randms.configs import default, fast, papers
from randms.configs.shipped import shipped

METHODS = (
    *("basic", "mixup", "cutmix", "resizemix", "preset_randaugment"),
    *("randmsaugment_minus", "randmsaugment"),
)
OBJECTIVES: tuple[papers.Changes, ...] = (
    {"objective.name": "augdrop"},
    {"objective.name": "mixloss"},
    {"objective.name": "mixloss", "objective.clean_size": 8},
    {"objective.name": "wemix"},
)


@shipped
def get_config() -> ConfigDict:
    config = default.get_config()
    config.data.update(source="cifar100", image_size=32)
    config.model.update(name="wavelet_cnn", width=64)
    config.train.update(steps=1000, **fast.MUON)
    config.train.eval_every = config.train.steps  # So that a run's time is that of its training.
    return config


def get_sweep() -> list[papers.Changes]:
    rows = [papers.method(name) for name in METHODS]
    rows += [papers.method(name) | row for name in ("mixup", "randmsaugment") for row in OBJECTIVES]
    return papers.seeded(({**row, "data.per_class": 4} for row in rows), 3)
