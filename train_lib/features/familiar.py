"""Whether an image is in distribution: of the kind that a model was trained on.

A classifier's confidence cannot say: it must give every picture some class. A middle layer's
statistics can, and unlike the last ones they are hardly fitted to the training images. So those
images, each against the others, show how far a new one of their kind lies from its nearest.
"""

from typing import NamedTuple

import numpy as np

from randms.train_lib.features.neighbours import distances, distances_across_groups

MOST_IMAGES = 1000  # Of the training ones, from each class alike.
SHARE, MARGIN = 0.95, 1.07  # The reach is this quantile of their distances, times this.


class Distribution(NamedTuple):
    textures: np.ndarray  # Of training images, standardised.
    centre: np.ndarray
    scale: np.ndarray
    reach: np.ndarray

    @classmethod
    def of(cls, textures: np.ndarray, groups: np.ndarray) -> "Distribution":
        centre = textures.mean(0)

        def to_others(scale: np.ndarray) -> np.ndarray:
            return distances_across_groups((textures - centre) / scale, groups, len(groups))

        # A feature counts by how well neighbours agree in it.
        neighbours = textures[to_others(spread(textures - centre)).argmin(1)]
        scale = spread(textures - neighbours)
        reach = MARGIN * np.quantile(np.nan_to_num(to_others(scale).min(1)), SHARE)
        return cls((textures - centre) / scale, centre, scale, reach)

    def contains(self, textures: np.ndarray) -> np.ndarray:
        return distances((textures - self.centre) / self.scale, self.textures).min(1) <= self.reach


def spread(differences: np.ndarray) -> np.ndarray:
    """Each column's root mean square, with a floor for those that hardly vary."""
    roots = np.sqrt(np.square(differences).mean(0))
    return roots + 0.1 * roots.mean() + np.float32(1e-12)
