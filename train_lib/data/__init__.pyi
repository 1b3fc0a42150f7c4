# What `__init__.py` offers. Each name is imported when it is first used.

from .checks import has_two_labels
from .dataset import NO_LABEL, Dataset, Identity, Preprocessing, Split
from .identity import after, identify, identities, recognise, shares, signed
from .loading import load, load_files, load_for_scoring
from .preparing import Picture, prepare_batches, steps
from .readers.files import pictures_in
from .readers.listing import Listing
from .sources import is_named, paths
from .summaries import fingerprint
from .unlabelled import SPARE, without_labels

__all__ = [
    "NO_LABEL",
    "SPARE",
    "Dataset",
    "Identity",
    "Listing",
    "Picture",
    "Preprocessing",
    "Split",
    "after",
    "fingerprint",
    "has_two_labels",
    "identify",
    "identities",
    "is_named",
    "load",
    "load_files",
    "load_for_scoring",
    "paths",
    "pictures_in",
    "prepare_batches",
    "recognise",
    "shares",
    "signed",
    "steps",
    "without_labels",
]
