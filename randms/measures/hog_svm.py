"""The baseline with no network: histograms of oriented gradients, and an SVM."""

import numpy as np

from randms.core.options import require
from randms.core.pixels import check_images


def hog_features(images: np.ndarray) -> np.ndarray:
    """A row for each uint8 image: 9 orientations, in about 4×4 cells, normalised in 2×2 blocks."""
    from skimage.feature import hog  # Slow to import.

    check_images(images, "NHWC")  # type: ignore[arg-type]
    _, height, width, _ = images.shape
    require(min(height, width) >= 4, f"HOG needs 4 pixels a side or more; got {height}×{width}")
    cell = height // 4, width // 4
    return np.stack([hog(image, 9, cell, (2, 2), channel_axis=-1) for image in np.asarray(images)])


def hog_svm(train_images: np.ndarray, train_classes: np.ndarray, images: np.ndarray) -> np.ndarray:
    """The class numbers that an SVM predicts for `images`. It has an RBF kernel and C = 10."""
    from sklearn.svm import SVC  # Slow to import.

    return SVC(C=10).fit(hog_features(train_images), train_classes).predict(hog_features(images))
