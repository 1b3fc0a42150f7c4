"""The analyses' own arguments."""

import argparse

from randms.train_lib.errors import UsageError

MOST_VALUES = 2**29  # In the images that are held at once: 2 GiB of float32.


def add_count(parser: argparse.ArgumentParser, name: str, default: int, meaning: str) -> None:
    def count(text: str) -> int:
        if not 2 <= int(text) <= 10**6:
            raise argparse.ArgumentTypeError(f"must be from 2 to 1000000, not {text}")
        return int(text)

    parser.add_argument(name, type=count, default=default, help=f"{meaning} (default: {default})")


def check_fits(images: int, shape: tuple[int, int, int]) -> None:
    if images > (most := MOST_VALUES // (shape[0] * shape[1] * shape[2])):
        raise UsageError(
            f"This would hold {images:,} images in memory, and at their size the limit is "
            f"{most:,}. Lower --draws or --config.data.image_size."
        )
