"""Whether an image is in distribution: of the kind that a model was trained on.

A classifier's confidence cannot say: it must give every picture some class. Two measures can. One
is how far a middle layer's statistics are from the nearest training image's, and the other how
little of the last layer the training images span. Those images, each against the others, show what
is usual for the sum of the two.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.special

MOST_IMAGES = 500  # Of the training ones, from each class alike.
SHARE = 0.93  # Of new images of their kind, those that should pass.
RIDGE = 0.1


class Distribution(NamedTuple):
    textures: np.ndarray  # Of training images, standardised.
    centre: np.ndarray
    scale: np.ndarray
    reach: Any  # The greatest novelty that passes.
    # Format 3 stored neither of these.
    basis: np.ndarray | None = None  # Projects a last layer of unit length on the training images'.
    weight: Any = 0.0  # Of that measure, beside the other.

    @classmethod
    def of(cls, pooled: np.ndarray, textures: np.ndarray, groups: np.ndarray) -> "Distribution":
        centre, scale = textures.mean(0), spread(textures)
        textures, unit = (textures - centre) / scale, _unit(pooled)
        groups = groups if len(np.unique(groups)) > 2 else np.arange(len(groups))
        nearest = _nearest_others(textures * scale, groups)

        factor = scipy.linalg.cholesky(unit @ unit.T + RIDGE * np.eye(len(unit)), lower=True)
        root = np.linalg.inv(factor)
        inverse, spanned = root.T @ root, np.zeros(len(unit))
        for rows in (np.flatnonzero(groups == group) for group in np.unique(groups)):
            spanned[rows] = 1 + RIDGE - np.linalg.inv(inverse[np.ix_(rows, rows)]).diagonal()

        far, odd = np.log(nearest + 1e-6), np.log(_odds_against(spanned))
        weight, count = (far.std() + 1e-3) / (odd.std() + 1e-3), len(np.unique(groups))
        usual = far + weight * odd
        reach = np.exp(min(upper_limit(usual, count, SHARE), 80))  # Finite in float32.
        basis = (root @ unit).astype(np.float32)
        return cls(textures, centre, scale, np.float32(reach), basis, np.float32(weight))

    def novelty(self, pooled: Any, textures: Any) -> Any:
        """At most 1 for a familiar image. JAX can trace it."""
        x, known = (textures - self.centre[None]) / self.scale[None], self.textures
        squares = (x * x).sum(1, keepdims=True) + (known * known).sum(1)[None] - 2 * x @ known.T
        novelty = squares.min(1).clip(0) ** 0.5 / self.reach
        if self.basis is None:
            return novelty
        spanned = ((_unit(pooled) @ self.basis.T) ** 2).sum(1)
        return novelty * _odds_against(spanned) ** self.weight


def upper_limit(values: np.ndarray, groups: int, share: float) -> float:
    """That share of new values lie under it. By Student's t, to hold for few groups too."""
    width = scipy.special.stdtrit(groups - 1, share) * np.sqrt(1 + 1 / groups)
    return values.mean() + width * (values.std(ddof=1) + 1e-6)


def spread(features: np.ndarray) -> np.ndarray:
    """Each column's deviation, shrunk towards the others', since few images give it badly."""
    variances = features.var(0)
    return np.sqrt(variances + variances.mean() + np.float32(1e-12))


def _nearest_others(centred: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each image's distance from another group, on a `spread` that it had no part in."""
    squares, count = np.square(centred.astype(float)), len(centred)
    variances = (squares.sum(0) - squares * count / (count - 1)).clip(0) / (count - 1)
    weights = 1 / (variances + variances.mean(1, keepdims=True) + 1e-12)
    apart = (
        (weights * squares).sum(1)[:, None]
        + weights @ squares.T
        - 2 * weights * centred @ centred.T
    )
    return np.sqrt(np.where(groups[:, None] == groups, np.inf, apart.clip(0)).min(1))


def _unit(x: Any) -> Any:
    return x / ((x * x).sum(1, keepdims=True) + 1e-12) ** 0.5


def _odds_against(share: Any) -> Any:
    return 1 / share.clip(0.01, 0.999) - 1
