"""What a run stores of its images, so that it knows them again without the files."""

from collections.abc import Mapping

import numpy as np

from randms.train_lib.data.dataset import Split


def identify(split: Split) -> dict[str, np.ndarray]:
    """Arrays with a row for each image, which `np.savez` stores without pickling."""
    return {"names": split.names, "digests": split.digests}


def recognise(split: Split, identity: Mapping[str, np.ndarray]) -> np.ndarray:
    """Which of a split's images are among those identified, given the same preprocessing."""
    return np.isin(split.digests, identity["digests"])
