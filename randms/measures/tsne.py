"""A map of augmentation clouds (RandMSAugment's Figure 2)."""

import numpy as np

from randms.core.options import require


def tsne(clouds: np.ndarray, *, seed: int = 0) -> np.ndarray:
    """Places images of shape (..., H, W, C) in one plane, as (..., 2), by PCA and then t-SNE."""
    from sklearn.decomposition import PCA  # Slow to import.
    from sklearn.manifold import TSNE

    points = np.reshape(clouds, (-1, np.prod(clouds.shape[-3:])))
    require(len(points) >= 4, f"t-SNE needs 4 images or more; got {len(points)}")
    reduced = PCA(min(100, *points.shape), random_state=seed).fit_transform(points)
    embedding = TSNE(perplexity=min(30, (len(points) - 1) / 3), random_state=seed)
    return embedding.fit_transform(reduced).reshape(*clouds.shape[:-3], 2)
