"""What a source's classes and images must satisfy before they are split."""

import numpy as np

from randms.train_lib.data.dataset import Source
from randms.train_lib.errors import UsageError


def check_classes(given: Source, source: str) -> None:
    """Refuses a source on which no classifier can be trained and scored."""
    if "train" not in given.splits:
        raise UsageError(f"{source} has no training images, only {' and '.join(given.splits)}.")
    trained = np.unique(given.splits["train"].labels)
    for name, split in given.splits.items():
        if strangers := [given.class_names[i] for i in np.setdiff1d(split.labels, trained)]:
            raise UsageError(
                f"The {name} split of {source} has classes that its training split lacks: "
                f"{', '.join(map(repr, strangers))}."
            )
    if len(trained) < 2:
        only = given.class_names[trained[0]]
        raise UsageError(f"{source} has the one class {only!r}, and a classifier needs two.")
