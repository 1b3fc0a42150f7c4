"""From a name, a folder, a CSV or an .npz to splits of uint8 images."""

from randms.train_lib.data.checks import has_two_labels
from randms.train_lib.data.dataset import NO_LABEL, Dataset, Preprocessing, Split
from randms.train_lib.data.identity import identify, recognise
from randms.train_lib.data.loading import load, load_files, load_for_scoring
from randms.train_lib.data.preparing import Picture, prepare_batches, steps
from randms.train_lib.data.readers.files import pictures_in
from randms.train_lib.data.sources import is_named, paths
from randms.train_lib.data.summaries import fingerprint
from randms.train_lib.data.unlabelled import SPARE, without_labels

__all__ = [
    "NO_LABEL",
    "SPARE",
    "Dataset",
    "Picture",
    "Preprocessing",
    "Split",
    "fingerprint",
    "has_two_labels",
    "identify",
    "is_named",
    "load",
    "load_files",
    "load_for_scoring",
    "paths",
    "pictures_in",
    "prepare_batches",
    "recognise",
    "steps",
    "without_labels",
]
