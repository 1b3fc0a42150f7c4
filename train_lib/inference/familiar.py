"""Whether an image is of the kind that a model was trained on.

A classifier's confidence cannot say: it must give every picture some class. A middle layer's
statistics can, and unlike the last ones they are hardly fitted to the training images. So those
images, each against the others, show how far a new one of their kind lies from its nearest.
"""

import contextlib
from typing import NamedTuple

import numpy as np

from randms.train_lib.errors import UsageError
from randms.train_lib.inference.trained import Trained, load_trained
from randms.train_lib.runs.folder import Run

MOST_KNOWN = 1000  # Training images, of each class alike.
SHARE, MARGIN = 0.95, 1.07  # The reach is this quantile of their distances, times this.


class Known(NamedTuple):
    textures: np.ndarray  # Of training images, standardised.
    centre: np.ndarray
    scale: np.ndarray
    reach: np.ndarray

    @classmethod
    def of(cls, textures: np.ndarray, groups: np.ndarray) -> "Known":
        centre = textures.mean(0)

        def to_others(scale: np.ndarray) -> np.ndarray:
            known = (textures - centre) / scale
            return np.where(groups[:, None] == groups, np.inf, distances(known, known))

        # A feature counts by how well neighbours agree in it.
        neighbours = textures[to_others(spread(textures - centre)).argmin(1)]
        scale = spread(textures - neighbours)
        reach = MARGIN * np.quantile(np.nan_to_num(to_others(scale).min(1)), SHARE)
        return cls((textures - centre) / scale, centre, scale, reach)

    def is_familiar(self, textures: np.ndarray) -> np.ndarray:
        return distances((textures - self.centre) / self.scale, self.textures).min(1) <= self.reach


def known_to(run: Run, trained: Trained | None = None) -> Known:
    """From the run's folder; or else from its data, and then kept there."""
    if stored := run.extra("familiar"):
        return Known(**stored)
    try:
        some = run.dataset().train.evenly(MOST_KNOWN)
    except UsageError as error:
        raise UsageError(f"To tell what is familiar, it needs its images once. {error}") from None
    known = Known.of((trained or load_trained(run.folder)).describe(some).texture, some.groups)
    with contextlib.suppress(OSError):  # A folder that is read-only.
        run.keep_extra("familiar", known._asdict())
    return known


def spread(differences: np.ndarray) -> np.ndarray:
    """Each column's root mean square, with a floor for those that hardly vary."""
    roots = np.sqrt(np.square(differences).mean(0))
    return roots + 0.1 * roots.mean() + np.float32(1e-12)


def distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    squares = np.square(rows).sum(1)[:, None] + np.square(columns).sum(1) - 2 * rows @ columns.T
    return np.sqrt(squares.clip(0))
