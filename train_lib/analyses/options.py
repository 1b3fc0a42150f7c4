"""The limit on the analyses' arguments."""

from randms.train_lib.errors import UsageError

MOST_VALUES = 2**29  # In the images that are held at once: 2 GiB of float32.


def check_fits(images: int, shape: tuple[int, int, int]) -> None:
    if images > (most := MOST_VALUES // (shape[0] * shape[1] * shape[2])):
        raise UsageError(
            f"This would hold {images:,} images in memory, and at their size the limit is "
            f"{most:,}. Lower --draws or --config.data.image_size."
        )
