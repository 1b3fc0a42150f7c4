"""Downloads and prepares data sets with TensorFlow Datasets, without TensorFlow where it can."""

import contextlib
import io
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import requests
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader, util
from tensorflow_datasets.core.utils import gcs_utils

from randms.train_lib.cache import cache_dir
from randms.train_lib.data.readers.listing import Listing
from randms.train_lib.data.readers.split_names import SPLITS, split_named
from randms.train_lib.errors import UsageError

gcs_utils._is_gcs_disabled = True  # Or TFDS asks Google's storage about every data set.
downloader.MAX_RETRIES = 2  # With its own ten, it takes minutes to find that there is no network.

_UNREACHABLE = (requests.RequestException, util.DownloadError)


def names() -> list[str]:
    """The data sets that TFDS has code for."""
    return tfds.list_builders(with_community_datasets=False)


def list_tfds(name: str) -> Listing:
    """Any image-classification set of TFDS's, by name."""
    data_dir = Path(os.environ.get("TFDS_DATA_DIR") or cache_dir() / "tfds")
    with _explained(name, data_dir), contextlib.redirect_stdout(sys.stderr):
        builder = tfds.builder(name, data_dir=data_dir)
        image, label = _keys(builder.info, name)
        builder.download_and_prepare(
            file_format=None if builder.is_prepared() else "array_record",
            download_config=tfds.download.DownloadConfig(try_download_gcs=False),
        )
        tables = builder.as_data_source(decoders={image: tfds.decode.SkipDecoding()})

    labels, rows, names = {}, [], []
    for split in SPLITS:
        for given, table in tables.items():
            if split == ("train" if len(tables) == 1 else split_named(given)):
                values = [int(record[label]) for record in table]  # Withheld labels are -1.
                rows += [(table, row) for row, value in enumerate(values) if value >= 0]
                names += [f"{given}[{row}]" for row, value in enumerate(values) if value >= 0]
                labels[split] = [value for value in values if value >= 0]
                break
    if not rows:
        raise UsageError(f"{name} has no labelled train or test split, only {', '.join(tables)}.")

    def files() -> Iterator[io.BytesIO]:
        return (io.BytesIO(table[row][image]) for table, row in rows)

    present = {split: np.array(values) for split, values in labels.items() if values}
    return Listing(files, present, names, builder.info.features[label].names)


def _keys(info: Any, name: str) -> tuple[str, str]:
    """The features that hold the image and its class."""
    kinds = {key: type(feature) for key, feature in info.features.items()}
    needed = [tfds.features.Image, tfds.features.ClassLabel]
    for keys in (info.supervised_keys, ("image", "label")):
        if keys and [kinds.get(str(key)) for key in keys] == needed:
            return keys
    raise UsageError(f"{name} is no image-classification set: it has {', '.join(kinds)}.")


@contextlib.contextmanager
def _explained(name: str, data_dir: Path) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except _UNREACHABLE as error:
        raise UsageError(
            f"Cannot download {name}: {error}\nFetch its files elsewhere, and save them under "
            f"their own names in {data_dir / 'downloads' / 'manual'}."
        ) from None
    except Exception as error:  # Each builder has its own ways to fail, and TFDS wraps them.
        if "No module named 'tensorflow'" in "".join(traceback.format_exception(error)):
            raise UsageError(
                f"TFDS needs TensorFlow to prepare {name}. Install the extra `randms[tensorflow]`; "
                "in a checkout, pip install '.[tensorflow]'."
            ) from None
        raise UsageError(f"TFDS cannot prepare {name}: {error}") from None
