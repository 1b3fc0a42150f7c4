"""From a name, a folder, a CSV or an .npz to splits of uint8 images."""

from randms.train_lib.data.dataset import Dataset, Preprocessing, Split
from randms.train_lib.data.loading import load, load_for_scoring
from randms.train_lib.data.summaries import fingerprint

__all__ = ["Dataset", "Preprocessing", "Split", "fingerprint", "load", "load_for_scoring"]
