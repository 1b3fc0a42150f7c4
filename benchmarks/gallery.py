"""Draws docs/images/gallery.jpg: the first batch of every method, on four free photographs.

    python -m benchmarks.gallery

The photographs come with scikit-image, which must be installed. docs/catalogue.md credits them.
"""

import tempfile
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageOps

from randms.catalogue import METHODS
from randms.train_lib.fitting.preview import preview
from randms.train_lib.fitting.resolving import ask, resolve
from randms.train_lib.reports.grid import image_grid

OUT = Path(__file__).parents[1] / "docs" / "images" / "gallery.jpg"
PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
SIDE = 80


def mosaic(source: Path, method: str) -> np.ndarray:
    """The method's four images, two by two. Only `basic` is shown with its flip and crop."""
    still = {} if method == "basic" else {"flip": False, "pad": 0}
    request = ask(
        {
            "data": {"source": str(source), "image_size": SIDE},
            "augment": {"name": method, **still},
            "train": {"batch_size": 4},
        }
    )
    images = preview(*resolve(request), step=0).images
    framed = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=1)
    return np.vstack([np.hstack(framed[:2]), np.hstack(framed[2:])])


def main() -> None:
    photos = (Image.fromarray(getattr(skimage.data, name)()) for name in PHOTOS)
    images, labels = np.stack([ImageOps.fit(x, (SIDE, SIDE)) for x in photos]), np.arange(4)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "photos.npz")
        # Nothing is scored, but a source needs a test split.
        np.savez(source, x_train=images, y_train=labels, x_test=255 - images, y_test=labels)
        mosaics = np.stack([mosaic(source, method) for method in METHODS])
    OUT.parent.mkdir(parents=True, exist_ok=True)
    page = image_grid(mosaics, list(METHODS), [""] * len(METHODS), columns=7)
    page.save(OUT, quality=82, optimize=True)


if __name__ == "__main__":
    main()
