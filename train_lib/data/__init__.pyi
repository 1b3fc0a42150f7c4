# What `__init__.py` offers. Each name is imported when it is first used.

from .checks import has_two_labels
from .dataset import NO_LABEL, Dataset, Preprocessing, Split
from .identity import identify, recognise
from .loading import load, load_files, load_for_scoring
from .preparing import Picture, prepare_batches, steps
from .readers.files import pictures_in
from .sources import is_named, paths
from .summaries import fingerprint
from .unlabelled import SPARE, without_labels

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
