"""What a run stores of its images, so that it knows them again without the files."""

from collections.abc import Mapping

import numpy as np

from randms.train_lib.data.copies import group_copies
from randms.train_lib.data.dataset import NO_LABEL, Split


def identify(split: Split) -> dict[str, np.ndarray]:
    """Arrays with a row for each image, which `np.savez` stores without pickling."""
    return {
        "names": split.names,
        "digests": split.digests,
        "labels": split.labels,
        "group_names": split.group_names,
        "thumbnails": np.asarray(split.thumbnails[split.rows]),
    }


def recognise(split: Split, identity: Mapping[str, np.ndarray]) -> np.ndarray:
    """Which of a split's images are those identified, copies of them, or of their groups.

    The split must have been loaded with the same preprocessing.
    """
    own = identify(split)
    small, digests, labels = (
        np.concatenate([own[key], identity[key]]) for key in ("thumbnails", "digests", "labels")
    )
    here, there = np.split(group_copies(small, digests, labels - NO_LABEL), [len(split)])
    named = (split.group_names != "") & np.isin(split.group_names, identity["group_names"])
    return np.isin(split.groups, split.groups[named | np.isin(here, there)])
