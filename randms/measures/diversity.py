"""Augmentation clouds, their variance and their map (RandMSAugment, §3.2)."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from randms.core.augmentation import Augmentation
from randms.core.options import require
from randms.core.pixels import check_images
from randms.measures.samples import sample

SMALL_CLOUD = 16  # Draws, for a cloud's total variance.
CHUNK = 500  # Images augmented at a time.


class Estimate(NamedTuple):
    value: float
    standard_error: float


def cloud(
    key: Array, augment: Augmentation, images: np.ndarray, index: int, draws: int = 10_000
) -> np.ndarray:
    """Samples of `images[index]`, as float32 in [0, 1]. A mixer gets a new partner for each."""
    check_images(images, "NHWC")  # type: ignore[arg-type]
    return _samples(key, augment, images, np.full(draws, index))


def diversity(
    key: Array,
    augment: Augmentation,
    images: np.ndarray,
    *,
    std: float | Sequence[float] = 1.0,
    draws: int = 10_000,
    components: int = 100,
    clouds: int = 24,
    anchors: int = 4000,
) -> Estimate:
    """The mean over images of the variance of their clouds, after PCA.

    Images differ a lot in a cloud's total variance, which a few draws estimate without bias. They
    differ little in the share of it that PCA keeps, which needs the whole cloud. So the first is
    averaged over many images, the second over a few, and the result is their product.

    Args:
      key: A PRNG key.
      augment: The augmentation. The paper's figures include flip and crop.
      images: The data set, uint8 and NHWC.
      std: What pixels in [0, 1] are divided by: one number, or one a channel.
      draws: The size of a whole cloud.
      components: The principal variances to sum.
      clouds: The images that get a whole cloud.
      anchors: The images that get a small one.
    """
    check_images(images, "NHWC")  # type: ignore[arg-type]
    require(min(draws, clouds, anchors) >= 2, "draws, clouds and anchors must each be 2 or more")
    require(components >= 1, f"components must be 1 or more; got {components}")
    rows_key, small_key, whole_key = jax.random.split(key, 3)
    rows = np.asarray(jax.random.randint(rows_key, (anchors + clouds,), 0, len(images)))
    scale = np.asarray(std, np.float32)

    def totals(part: int, rows: np.ndarray) -> np.ndarray:
        x = _samples(jax.random.fold_in(small_key, part), augment, images, rows.repeat(SMALL_CLOUD))
        return (x / scale).reshape(len(rows), SMALL_CLOUD, -1).var(1, ddof=1).sum(1)

    def kept_and_total(part: int, row: int) -> tuple[Array, Array]:
        x = cloud(jax.random.fold_in(whole_key, part), augment, images, row, draws)
        return principal_variance(np.divide(x, scale, out=x).reshape(draws, -1), components)

    parts = np.array_split(rows[:anchors], -(-anchors * SMALL_CLOUD // (4 * CHUNK)))
    small = np.concatenate([totals(*part) for part in enumerate(parts)])
    kept, total = np.array([np.array(kept_and_total(*r)) for r in enumerate(rows[anchors:])]).T
    if total.mean() < 1e-6:  # Rounding alone.
        return Estimate(float(small.mean()), float(small.std(ddof=1) / np.sqrt(anchors)))
    share = kept.sum() / total.sum()
    share_variance = (kept - share * total).var(ddof=1) / clouds / total.mean() ** 2
    variance = share**2 * small.var(ddof=1) / anchors + small.mean() ** 2 * share_variance
    return Estimate(float(share * small.mean()), float(np.sqrt(variance)))


@functools.partial(jax.jit, static_argnames="components")
def principal_variance(points: ArrayLike, components: int) -> tuple[Array, Array]:
    """The variance of the rows along their leading principal components, and in all.

    It uses subspace iteration (arXiv 0909.4061), which falls short by a fraction of a percent.
    """
    x = jnp.asarray(points)
    x -= x.mean(0, keepdims=True)
    with jax.default_matmul_precision("highest"):
        width = min(components + 50, *x.shape)
        projected = jax.random.normal(jax.random.key(0), (len(x), width))
        for _ in range(3):
            projected = x @ jnp.linalg.qr((projected.T @ x).T)[0]
        leading = jnp.linalg.eigvalsh(projected.T @ projected)[-components:]
    return leading.sum() / (len(x) - 1), jnp.square(x).sum() / (len(x) - 1)


def _samples(key: Array, augment: Augmentation, images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    result = np.empty((len(rows), *images.shape[1:]), np.float32)
    no_labels = np.empty((len(images), 0))
    for start in range(0, len(rows), CHUNK):
        chunk = np.resize(rows[start : start + CHUNK], CHUNK)  # One shape, so one compilation.
        example, _ = sample(jax.random.fold_in(key, start), augment, images, no_labels, chunk)
        result[start : start + CHUNK] = np.asarray(example.image)[: len(rows) - start]
    return result
